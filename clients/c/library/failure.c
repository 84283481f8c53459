#include "clients/c/library/failure.h"

#include <jansson.h>

static void keep_printable(char *text) {
    for (; *text; text++)
        if (*text < ' ' || *text > '~') *text = '?';
}

void failure_format(struct failure *failure, const char *code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(failure->detail, sizeof failure->detail, format, args);
    va_end(args);
    snprintf(failure->code, sizeof failure->code, "%s", code);
    keep_printable(failure->code);
    keep_printable(failure->detail);
    failure->error = (struct tensord_error){failure->code, failure->detail};
}

void failure_from_error(struct failure *failure, const char *code, const char *subject,
                        const struct error *err) {
    if (err->code == ERR_OVERLOADED)
        (void)failure_no_memory(failure);
    else
        failure_format(failure, code, "%.200s: %s", subject, err->message);
}

void failure_from_reply(struct failure *failure, long status, const struct text *body) {
    json_t *problem = json_loadb(body->data, body->length, 0, NULL);
    const char *code, *detail;
    int line = 0, column = 0, own_status = 0;
    if (json_unpack(problem, "{ss ss s?i s?i s?i}", "code", &code, "detail", &detail, "line", &line, "column",
                    &column, "status", &own_status)) {
        failure_format(failure, BAD_REPLY,
                       "the reply has status %ld and is not tensord's; check the URL and any proxy", status);
    } else {
        failure_format(failure, code, "%s", detail);
        if (line > 0 && column > 0) failure->error.line = line, failure->error.column = column;
    }
    failure->error.status = status < 300 && own_status ? own_status : (int)status;
    json_decref(problem);
}

void failure_from_curl(struct failure *failure, CURLcode result, const char *message) {
    const char *code = CONNECTION_FAILED, *advice = "";
    switch (result) {
    case CURLE_OPERATION_TIMEDOUT: code = NO_REPLY; break;
    case CURLE_OUT_OF_MEMORY: code = NO_MEMORY; break;
    case CURLE_ABORTED_BY_CALLBACK: code = CANCELLED; break;
    case CURLE_SSL_CACERT_BADFILE: code = FILE_FAILED; break;
    case CURLE_URL_MALFORMAT: code = INVALID_CALL; break;
    case CURLE_COULDNT_CONNECT: advice = "; is tensord running there?"; break;
    case CURLE_GOT_NOTHING: advice = "; if the daemon uses TLS, the URL needs https://"; break;
    case CURLE_SSL_CONNECT_ERROR: advice = "; if the daemon has no TLS, the URL needs http://"; break;
    case CURLE_PEER_FAILED_VERIFICATION: advice = "; check the URL's host and the CA file"; break;
    default: break;
    }
    failure_format(failure, code, "%s%s", *message ? message : curl_easy_strerror(result), advice);
}
