#include "clients/c/tensorctl/print/bar.h"

#include "clients/c/tensorctl/base/terminal.h"
#include "proto/machine.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define SECONDS_BETWEEN_FRAMES 0.1
enum { WIDEST_LABEL = 20, NARROWEST_BAR = 5 };

static double drawn_at;
static int drawn_width;

bool bar_is_wanted(const struct invocation *in) {
    return isatty(STDERR_FILENO) && !flag_is_given(in, FLAG_QUIET);
}

bool bar_is_shown(void) {
    return drawn_width;
}

bool bar_is_stale(double since) {
    return clock_now() - GREATER(since, drawn_at) >= SECONDS_BETWEEN_FRAMES;
}

/* A line that wrapped could not be drawn over. */
static int room_in_line(void) {
    struct winsize size;
    return (!ioctl(STDERR_FILENO, TIOCGWINSZ, &size) && size.ws_col ? size.ws_col : 80) - 1;
}

static int put_cells(const struct bar *bar, int cells) {
    int from = (int)(bar->from * cells), to = (int)(bar->to * cells);
    fputs(" [", stderr);
    for (int i = 0; i < cells; i++) fputc(i >= from && i < to ? '#' : ' ', stderr);
    fputc(']', stderr);
    return cells + 3;
}

void bar_draw(const struct bar *bar) {
    int room = room_in_line(), width = 0, spare = room - (int)strlen(bar->figures);
    fputc('\r', stderr);
    for (const char *c = bar->label; *c && width < LESSER(WIDEST_LABEL, spare - 8);)
        width += terminal_put_character(stderr, &c);
    int cells = LESSER(spare - width - 3, bar->cells);
    if (cells >= NARROWEST_BAR) width += put_cells(bar, cells);
    width += fprintf(stderr, "%.*s", room - width, bar->figures);
    if (bar->remark && room - width > 2) width += fprintf(stderr, "  %.*s", room - width - 2, bar->remark);
    fprintf(stderr, "%*s", GREATER(LESSER(drawn_width, room) - width, 0), "");
    drawn_at = clock_now();
    drawn_width = width;
}

void bar_erase(void) {
    if (drawn_width) fprintf(stderr, "\r%*s\r", LESSER(drawn_width, room_in_line()), "");
    drawn_width = 0;
}

void bar_leave(void) {
    if (drawn_width) fputc('\n', stderr);
    drawn_width = 0;
}
