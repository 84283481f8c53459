#include "clients/c/tensorctl/print/following.h"

#include "clients/c/tensorctl/print/bar.h"
#include "clients/c/tensorctl/print/tensors.h"
#include "proto/machine.h"

#include <math.h>

#define MARKER_SHARE 0.2
#define SECONDS_PER_SWEEP 3.0
enum { CELLS = 20 };

static void draw(const struct following *following) {
    double elapsed = clock_now() - following->started_at;
    int seconds = (int)elapsed, length = 0;
    char figures[48];
    struct bar bar = {following->label, figures, string_of(&following->latest), CELLS,
                      .to = following->share};
    if (isnan(following->share)) {
        bar.from = (1 - MARKER_SHARE) * fabs(remainder(elapsed / SECONDS_PER_SWEEP, 2));
        bar.to = bar.from + MARKER_SHARE;
    } else {
        length = snprintf(figures, sizeof figures, " %3d%%", (int)(100 * following->share));
    }
    snprintf(figures + length, sizeof figures - (size_t)length, " %d:%02d", seconds / 60, seconds % 60);
    bar_draw(&bar);
}

static bool tick(void *context, uint64_t done, uint64_t total) {
    const struct following *following = context;
    (void)done, (void)total;
    if (following->is_due && (!bar_is_shown() || bar_is_stale(0))) draw(following);
    return true;
}

void following_begin(struct following *following, const struct invocation *in, const char *label) {
    *following = (struct following){label, clock_now(), NAN, .has_bar = bar_is_wanted(in)};
    if (following->has_bar) tensord_set_progress(in->client, tick, following);
}

void following_note(struct following *following, const tensord_bundle *values) {
    const struct tensord_tensor *progress = tensord_bundle_find(values, "progress");
    double share = progress && !progress->rank ? tensors_scalar_value(progress) : NAN;
    following->share = share >= 0 && share <= 1 ? share : NAN;
    text_clear(&following->latest);
    following->latest = tensors_in_brief(values);
    following->is_due = true;
}

void following_end(struct following *following, const struct invocation *in) {
    tensord_set_progress(in->client, NULL, NULL);
    bar_erase();
    text_clear(&following->latest);
}
