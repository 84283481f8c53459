/* One line on stderr that is drawn over and over: a label, a bar and some figures. */
#pragma once

#include "clients/c/tensorctl/base/invocation.h"

struct bar {
    const char *label, *figures;
    const char *remark; /* takes what room is left; or NULL */
    int cells;          /* the most; with 0 there is no bar */
    double from, to;    /* its filled part, from 0 to 1 */
};

bool bar_is_wanted(const struct invocation *in); /* on a terminal, without --quiet */
bool bar_is_shown(void);
bool bar_is_stale(double since); /* whether a frame's time has passed since then, and since the last frame */

void bar_draw(const struct bar *bar);
void bar_erase(void);
void bar_leave(void); /* ends its line */
