#include "clients/c/library/job.h"
#include "clients/c/tensorctl/commands/call_line.h"
#include "clients/c/tensorctl/commands/commands.h"
#include "clients/c/tensorctl/commands/each.h"
#include "clients/c/tensorctl/commands/inputs.h"
#include "clients/c/tensorctl/commands/outputs.h"
#include "clients/c/tensorctl/print/following.h"
#include "clients/c/tensorctl/print/line.h"
#include "clients/c/tensorctl/print/table.h"

#include <string.h>

typedef void job_printer(const struct invocation *in, const struct document *reply);

static struct job_status read_status(const struct invocation *in, const struct document *reply,
                                     json_t *value) {
    struct job_status status;
    if (!job_status_read(in->client, reply, value, &status)) fail_request(in->client, NULL);
    return status;
}

/* The JSON is printed as it came, since jansson cannot hold every number of a tensor. */
static enum status show(struct invocation *in, struct exchange *x, job_printer *print) {
    char *text = exchange_for_text(in->client, x);
    struct document reply;
    if (!text || !job_reply_parse(in->client, text, &reply)) fail_request(in->client, NULL);
    if (flag_is_given(in, FLAG_JSON))
        print_line("%.*s", (int)strcspn(text, "\n"), text);
    else
        print(in, &reply);
    document_clear(&reply);
    free(text);
    return STATUS_OK;
}

static void print_table(const struct invocation *in, const struct document *reply) {
    struct columns table = {"lll"};
    size_t i;
    json_t *job;
    columns_add_row(&table, (const char *[]){"NAME", "STATE", "LATEST"});
    json_array_foreach (json_object_get(reply->root, "jobs"), i, job) {
        struct job_status status = read_status(in, reply, job);
        struct text latest = {0};
        if (status.code)
            text_printf(&latest, "%s: %s", status.code, status.detail);
        else if (status.progress)
            latest = tensors_in_brief(status.progress);
        columns_add_row(&table,
                        (const char *[]){status.name, status.state, latest.length ? latest.data : "-"});
        text_clear(&latest);
        tensord_bundle_destroy(status.progress);
    }
    columns_finish(&table);
}

enum status list_jobs(struct invocation *in) {
    return show(in, &(struct exchange){"GET", SESSION_ROUTE "/jobs", required_session(in)}, print_table);
}

static void print_job(const struct invocation *in, const struct document *reply) {
    struct job_status status = read_status(in, reply, reply->root);
    struct tensor_style style = tensors_style(in);
    print_line("%s", status.state);
    if (status.progress) tensors_print_yield(status.progress, &style);
    if (status.code) print_line("%s: %s", status.code, status.detail);
    tensord_bundle_destroy(status.progress);
}

enum status get_job(struct invocation *in) {
    return show(in, &(struct exchange){"GET", JOB_ROUTE, required_session(in), take_word(in)}, print_job);
}

static bool note_progress(void *context, const tensord_bundle *values) {
    struct following *following = context;
    following_note(following, values);
    if (!following->has_bar) fprintf(stderr, "%s\n", string_of(&following->latest));
    return true;
}

static void follow(struct invocation *in, const struct call_line *line, const char *name,
                   const struct destination *destination) {
    struct following following;
    following_begin(&following, in, name);
    following.is_due = true;
    bool ok = tensord_job_wait(in->client, line->session, name,
                               flag_is_given(in, FLAG_QUIET) ? NULL : note_progress, &following);
    following_end(&following, in);
    if (!ok) call_line_fail(in, line);
    if (destination->path) {
        struct exchange x = {"GET", JOB_ROUTE "/result", line->session, name, .format = destination->format};
        outputs_download(in, line, &x, destination);
    } else {
        outputs_print_take(in, line, tensord_job_result(in->client, line->session, name),
                           &destination->style);
    }
}

enum status start_job(struct invocation *in) {
    const char *session = required_session(in), *name = take_word(in);
    bool follows = flag_is_given(in, FLAG_FOLLOW);
    if (!follows && flag_is_given(in, FLAG_TO)) fail(STATUS_USAGE, "--to needs --follow");
    struct call_line line = call_line_of_program_or_stored(in);
    inputs_add(in, line.call);
    struct destination destination = destination_open(in);
    if (!tensord_job_start(in->client, session, name, line.call)) call_line_fail(in, &line);
    if (follows) follow(in, &line, name, &destination);
    tensord_call_destroy(line.call);
    return STATUS_OK;
}

enum status follow_job(struct invocation *in) {
    struct call_line line = {.session = required_session(in)};
    struct destination destination = destination_open(in);
    follow(in, &line, take_word(in), &destination);
    return STATUS_OK;
}

enum status delete_jobs(struct invocation *in) {
    return for_each_name(in, required_session(in), tensord_job_delete);
}
