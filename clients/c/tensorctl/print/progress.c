#include "clients/c/tensorctl/print/progress.h"

#include "clients/c/tensorctl/print/bar.h"
#include "clients/c/tensorctl/print/line.h"
#include "proto/machine.h"

#define SMALL_TRANSFER MIB /* has no bar, unless it is slow */
enum { WIDEST_BAR = 40 };

static struct transfer {
    const char *label;
    uint64_t done, total;
    double started_at, first_byte_at;
} transfer;

static void draw(void) {
    double done = (double)transfer.done,
           share = transfer.total ? LESSER(done / (double)transfer.total, 1) : 0;
    char figures[96];
    int length = transfer.total ? snprintf(figures, sizeof figures, " %3d%%", (int)(100 * share)) : 0;
    snprintf(figures + length, sizeof figures - (size_t)length, " %10s %10s/s", SIZE_TEXT(done),
             SIZE_TEXT(done / (clock_now() - transfer.started_at)));
    bar_draw(&(struct bar){transfer.label, figures, .cells = transfer.total ? WIDEST_BAR : 0, .to = share});
}

static bool advance(void *context, uint64_t done, uint64_t total) {
    (void)context;
    if (!transfer.done) transfer.first_byte_at = clock_now();
    if (!done) { /* the wait for the first byte is not the transfer's */
        transfer.started_at = clock_now();
        return true;
    }
    transfer.done = done;
    transfer.total = total;
    if (bar_is_stale(transfer.first_byte_at) || (!bar_is_shown() && GREATER(done, total) >= SMALL_TRANSFER))
        draw();
    return true;
}

void progress_start(const struct invocation *in, const char *label) {
    transfer = (struct transfer){label, .started_at = clock_now()};
    if (bar_is_wanted(in)) tensord_set_progress(in->client, advance, NULL);
}

void progress_end(const struct invocation *in) {
    tensord_set_progress(in->client, NULL, NULL);
    if (bar_is_shown()) draw();
    bar_leave();
}
