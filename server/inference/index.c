/* The repository's index: every stored program of the tenant, and whether it is ready. */
#include "server/inference/inference.h"

#include "server/api/stored_programs.h"
#include "server/inference/readiness.h"

#include <string.h>

enum { MOST_ENTRY_BYTES = MAX_SESSION_NAME + MAX_LABEL + 64 }; /* without a reason */

struct index {
    struct request *req;
    bool only_ready;
    struct text out;
};

/* Each model is looked at in a request of its own, so that what it took goes back before the next. False if
 * it was replaced meanwhile. */
static bool examine(const struct request *req, struct session *session, const char *name,
                    struct error *fault) {
    struct request part = {.service = req->service, .tenant = req->tenant, .name = name, .session = session};
    struct execution *x = stored_program_find(&part);
    bool ready = x && stored_program_bind(x) && model_check_ready(x, false);
    request_release_state(&part);
    host_share_refund(&req->service->tenants, req->tenant, part.charged);
    arena_clear(&part.arena);
    *fault = part.err;
    return ready || fault->code;
}

static void write_entry(struct text *out, const struct session *session, const char *name,
                        const char *reason) {
    text_printf(out, "%s{\"name\":\"%s.%s\",\"version\":\"" MODEL_VERSION "\",\"state\":\"%s\"",
                out->length > 1 ? "," : "", session->name, name, reason ? "UNAVAILABLE" : "READY");
    if (reason) {
        text_put(out, ",\"reason\":\"");
        for (const char *c = reason; *c; c++) { /* it is printable ASCII */
            if (*c == '"' || *c == '\\') text_put(out, "\\");
            text_append(out, c, 1);
        }
        text_put(out, "\"");
    }
    text_put(out, "}");
}

static void index_model(struct index *index, struct session *session, const char *name) {
    struct request *req = index->req;
    struct error fault;
    do {
        if (req->err.code || !request_goes_on(req)) return;
    } while (!examine(req, session, name, &fault));
    if (error_table[fault.code].status >= MHD_HTTP_INTERNAL_SERVER_ERROR) {
        req->err = fault; /* that is the daemon's trouble, not the model's */
        return;
    }
    if (fault.code == ERR_NOT_FOUND || (fault.code && index->only_ready)) return;
    if (request_charge(req, MOST_ENTRY_BYTES + strlen(fault.message)))
        write_entry(&index->out, session, name, fault.code ? fault.message : NULL);
}

static void index_session(struct session *session, void *index) {
    struct stored_program *programs[MAX_SESSION_PROGRAMS];
    for (size_t i = 0, count = session_read_programs(session, programs); i < count; i++) {
        index_model(index, session, programs[i]->name);
        stored_program_release(programs[i]);
    }
}

/* The body may be {"ready": true}. Any other has always meant all models. */
static bool read_filter(struct index *index) {
    struct request *req = index->req;
    struct document document;
    struct error err = {0};
    if (!req->body.length || req->body.length > QUICK_BYTES) return true;
    json_t *ready = document_parse(&document, req->body.data, req->body.length, &err)
                        ? json_object_get(document.root, "ready")
                        : NULL;
    if (ready) document_flag(&document, ready, "ready", &index->only_ready, &err);
    document_clear(&document);
    return err.code != ERR_OVERLOADED || error_no_memory(&req->err);
}

static bool send_index(struct request *req) {
    struct index index = {req};
    if (!read_filter(&index)) return true;
    text_put(&index.out, "[");
    if (!registry_visit(&req->tenant->sessions, index_session, &index)) (void)error_no_memory(&req->err);
    text_put(&index.out, "]");
    if (req->err.code) return text_clear(&index.out), true;
    return reply_take_json_text(req, MHD_HTTP_OK, &index.out);
}

bool list_models(struct request *req) {
    return request_then(req, send_index, true);
}
