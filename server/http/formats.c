#include "server/http/router.h"

#include <string.h>
#include <strings.h>

static bool names_type(const char *text, const char *type) {
    return !strncasecmp(text, type, strlen(type)) && strchr(" \t;,", text[strlen(type)]);
}

bool request_has_media_type(const struct request *req, const char *type) {
    const char *stated = request_header(req, MHD_HTTP_HEADER_CONTENT_TYPE);
    return stated && names_type(stated, type);
}

static enum format format_of_type(const char *text) {
    for (enum format format = 0; format < FORMAT_UNSTATED; format++)
        if (names_type(text, format_table[format].media_type)) return format;
    return FORMAT_UNKNOWN;
}

static enum format format_of_body(const char *type) {
    if (!type || !*type) return FORMAT_UNSTATED;
    bool tools_default =
        names_type(type, "text/plain") || names_type(type, "application/x-www-form-urlencoded");
    return tools_default ? FORMAT_JSON : format_of_type(type);
}

struct accepted {
    enum format format;
    enum framing framing;
};

static enum framing framing_of_type(const char *text) {
    for (enum framing framing = 0; framing < FRAMING_NONE; framing++)
        if (names_type(text, framing_types[framing])) return framing;
    return FRAMING_NONE;
}

/* Those of the highest quality; of equals the first, and one that is named before a wildcard. Whoever takes
 * JSON takes its lines, for want of anything else. */
static struct accepted read_accept(const char *accept) {
    struct accepted best = {FORMAT_UNKNOWN, FRAMING_NONE};
    double format_quality = 0, framing_quality = 0;
    bool takes_json = false;
    for (const char *item = accept; *(item += strspn(item, " \t,")); item += strcspn(item, ",")) {
        const char *weight = memmem(item, strcspn(item, ","), "q=", 2);
        bool wildcard = names_type(item, "*/*") || names_type(item, "application/*");
        double quality = (weight ? strtod(weight + 2, NULL) : 1) - (wildcard ? 1e-6 : 0);
        enum format format = wildcard ? FORMAT_JSON : format_of_type(item);
        enum framing framing = framing_of_type(item);
        takes_json |= format == FORMAT_JSON && quality > 0;
        if (format != FORMAT_UNKNOWN && quality > format_quality)
            best.format = format, format_quality = quality;
        if (framing != FRAMING_NONE && quality > framing_quality)
            best.framing = framing, framing_quality = quality;
    }
    if (best.framing == FRAMING_NONE && takes_json) best.framing = FRAMING_LINES;
    return best;
}

static bool parse_format(const char *name, enum format *format, struct error *err) {
    for (*format = 0; *format < FORMAT_UNSTATED; ++*format)
        if (!strcmp(name, format_table[*format].name)) return true;
    return error_set(err, ERR_INVALID_REQUEST,
                     "format must be json, npy, npz, safetensors, raw or csv, not '%.40s'", name);
}

static bool choose_reply(struct request *req, const char *asked) {
    const char *accept = request_header(req, MHD_HTTP_HEADER_ACCEPT);
    struct accepted accepted =
        accept && *accept ? read_accept(accept) : (struct accepted){FORMAT_JSON, FRAMING_LINES};
    if (asked && !parse_format(asked, &accepted.format, &req->err)) return false;
    if (asked && accepted.framing == FRAMING_NONE) accepted.framing = FRAMING_LINES;
    req->reply_format = accepted.format;
    req->framing = req->route->may_stream && (!asked || accepted.format == FORMAT_JSON) ? accepted.framing
                                                                                        : FRAMING_NONE;
    req->takes_only_streams = accepted.format == FORMAT_UNKNOWN;
    return !req->takes_only_streams || req->framing != FRAMING_NONE ||
           error_set(
               &req->err, ERR_NOT_ACCEPTABLE,
               "Accept names none of application/json, application/x-npy, application/x-npz, application/x-safetensors, application/octet-stream and text/csv");
}

bool formats_negotiate(struct request *req) {
    req->body_format = format_of_body(request_header(req, MHD_HTTP_HEADER_CONTENT_TYPE));
    const char *encoding = request_header(req, MHD_HTTP_HEADER_CONTENT_ENCODING),
               *asked = req->query[QUERY_FORMAT];
    if (encoding && strcasecmp(encoding, "identity") != 0)
        return error_set(&req->err, ERR_MEDIA_TYPE,
                         "the body has Content-Encoding %.20s; send it uncompressed", encoding);
    if (req->route->check_upload) return !asked || parse_format(asked, &req->body_format, &req->err);
    return !(req->route->query >> QUERY_FORMAT & 1) || choose_reply(req, asked);
}
