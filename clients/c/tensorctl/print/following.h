/* A bar on stderr for a program that is running, if that is a terminal and there is no --quiet. It fills as a
 * yielded scalar named `progress` goes from 0 to 1, and without one it only moves. */
#pragma once

#include "clients/c/tensorctl/base/invocation.h"

struct following {
    const char *label;
    double started_at;
    double share;       /* NaN if unknown */
    struct text latest; /* the last yield, in brief */
    bool has_bar;
    bool is_due; /* the bar appears at the first yield, or when this is set */
};

void following_begin(struct following *following, const struct invocation *in, const char *label);
void following_note(struct following *following, const tensord_bundle *values);

/* Takes the bar off the screen. */
void following_end(struct following *following, const struct invocation *in);
