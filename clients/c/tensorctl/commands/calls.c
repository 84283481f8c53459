/* run, op and call. */
#include "clients/c/library/call.h"
#include "clients/c/tensorctl/commands/commands.h"
#include "clients/c/tensorctl/commands/inputs.h"
#include "clients/c/tensorctl/commands/outputs.h"
#include "clients/c/tensorctl/print/bar.h"
#include "clients/c/tensorctl/print/following.h"

#include <unistd.h>

struct viewer {
    struct tensor_style style;
    struct following following;
    bool shares_terminal;
};

static bool print_yield(void *context, const tensord_bundle *values) {
    struct viewer *viewer = context;
    if (viewer->shares_terminal) bar_erase();
    following_note(&viewer->following, values);
    tensors_print_yield(values, &viewer->style);
    if (fflush(stdout)) bar_erase(), fail_file("write", "stdout");
    viewer->style.always_named = true; /* or the outputs could pass for a yield's */
    return true;
}

static void print_yields_and_outputs(struct invocation *in, const struct call_line *line,
                                     struct tensor_style style) {
    struct viewer viewer = {style, .shares_terminal = isatty(STDOUT_FILENO)};
    following_begin(&viewer.following, in, line->stored_name ? line->stored_name : "run");
    tensord_bundle *outputs = tensord_stream(in->client, line->session, line->call, print_yield, &viewer);
    following_end(&viewer.following, in);
    outputs_print_take(in, line, outputs, &viewer.style);
}

static enum status run(struct invocation *in, struct call_line line) {
    inputs_add(in, line.call);
    struct destination destination = destination_open(in);
    struct exchange x;
    if (!destination.path)
        print_yields_and_outputs(in, &line, destination.style);
    else if (call_to_exchange(in->client, line.session, line.call, destination.format, &x))
        outputs_download(in, &line, &x, &destination);
    else
        call_line_fail(in, &line);
    tensord_call_destroy(line.call);
    return STATUS_OK;
}

enum status run_program(struct invocation *in) {
    return run(in, call_line_of_program(in));
}

enum status run_op(struct invocation *in) {
    return run(in, call_line_of_op(in));
}

enum status run_stored(struct invocation *in) {
    return run(in, call_line_of_stored(in));
}
