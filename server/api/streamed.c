/* The form of a run's reply that shows what the program yields. */
#include "server/api/execution.h"
#include "server/http/feed.h"

static struct feed_item *write_item(struct request *req, const char *kind, const struct bundle *bundle) {
    struct feed_item *item =
        bundle_check_as_item(req, bundle) ? feed_item_begin(req, kind, bundle_json_bytes(bundle)) : NULL;
    if (item && bundle_write_json(req, &item->text, bundle) && feed_item_finish(req, item)) return item;
    feed_item_destroy(req, item);
    return NULL;
}

static bool send_yield(struct request *req) {
    const struct execution *x = req->state;
    struct feed_item *item = write_item(req, "yield", x->context);
    return !item || feed_send(req, item, execution_resume);
}

static bool take_yield(struct execution *x, const struct bundle *bundle) {
    x->context = (void *)bundle;
    return request_then(x->req, send_yield, !bundle_is_tiny(bundle));
}

static bool check_outputs(struct execution *x) {
    return bundle_check_as_item(x->req, &x->reply);
}

static bool is_slow(const struct execution *x) {
    return bundle_is_slow(x->req, &x->reply);
}

static void write_outputs(struct execution *x) {
    struct feed_item *item = write_item(x->req, "done", &x->reply);
    if (item) feed_conclude(x->req, item);
}

bool streamed_begin(struct request *req) {
    static const struct reply_form as_stream = {check_outputs, is_slow, write_outputs,
                                                .take_yield = take_yield};
    struct execution *x = req->state;
    if (x->rehearsal || !(x->program->program.syntax.yields || req->takes_only_streams))
        return execution_run(req);
    if (req->framing == FRAMING_NONE)
        return request_fail(
            req, ERR_NOT_ACCEPTABLE,
            "a program that yields replies in JSON lines or events, not in %s; store the result, or "
            "run it as a job",
            format_table[req->reply_format].name);
    req->reply_format = FORMAT_JSON;
    x->form = &as_stream;
    return execution_run(req);
}
