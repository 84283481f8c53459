#include "clients/c/tensorctl/commands/outputs.h"

#include "clients/c/tensorctl/base/files.h"
#include "clients/c/tensorctl/print/progress.h"

struct destination destination_open(const struct invocation *in) {
    struct destination destination = {flag_text(in, FLAG_TO), .style = tensors_style(in)};
    if (destination.path) {
        destination.format = file_format(in, destination.path);
        destination.file = output_open(destination.path);
    } else if (flag_is_given(in, FLAG_FORMAT)) {
        fail(STATUS_USAGE, "--format needs --to FILE, or --to - for stdout");
    }
    return destination;
}

void outputs_download(struct invocation *in, const struct call_line *line, struct exchange *x,
                      const struct destination *destination) {
    x->sink = destination->file;
    progress_start(in, destination->path);
    bool ok = exchange_send(in->client, x);
    progress_end(in);
    if (!ok) call_line_fail(in, line);
    output_commit(destination->file, destination->path);
}

void outputs_print_take(const struct invocation *in, const struct call_line *line, tensord_bundle *outputs,
                        const struct tensor_style *style) {
    if (!outputs) call_line_fail(in, line);
    tensors_print(outputs, style);
    tensord_bundle_destroy(outputs);
}
