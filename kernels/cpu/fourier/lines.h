/* The lines of a tensor along one axis, which all read and write as sequences of complex numbers. */
#pragma once

#include "kernels/cpu/fourier/butterflies.h"
#include "kernels/routines/fourier.h"

enum line_form {
    LINE_COMPLEX,
    LINE_REAL,
    LINE_HALF, /* of a real line's spectrum */
};

struct lines {
    void *data;
    struct line_type {
        enum line_form form;
        bool doubles;
    } type;
    bool swapped;   /* the two parts change places, before and after, which inverts a transform */
    int64_t length; /* of the whole sequence */
    int64_t inner;  /* the elements from one of a line to the next */
    int64_t first;  /* the line that counts as 0 */
};

/* In elements. */
static inline int64_t lines_start(const struct lines *lines, int64_t nth) {
    int64_t line = lines->first + nth,
            stored = lines->type.form == LINE_HALF ? fourier_half(lines->length) : lines->length;
    return line / lines->inner * stored * lines->inner + line % lines->inner;
}

INLINE double number_read(const void *data, bool doubles, int64_t at) {
    return doubles ? ((const double *)data)[at] : ((const float *)data)[at];
}

INLINE void number_write(void *data, bool doubles, int64_t at, double value) {
    if (doubles)
        ((double *)data)[at] = value;
    else
        ((float *)data)[at] = (float)value;
}

/* These two leave the swapping to their callers, and take the type apart so that it can be a constant. */

INLINE struct point line_read(const struct lines *lines, struct line_type type, int64_t start, int64_t nth) {
    bool mirrored = type.form == LINE_HALF && 2 * nth > lines->length;
    int64_t at = start + (mirrored ? lines->length - nth : nth) * lines->inner;
    if (type.form == LINE_REAL) return (struct point){number_read(lines->data, type.doubles, at)};
    struct point z = {number_read(lines->data, type.doubles, 2 * at),
                      number_read(lines->data, type.doubles, 2 * at + 1)};
    if (type.form == LINE_HALF && (!nth || 2 * nth == lines->length)) z.im = 0;
    return (struct point){z.re, mirrored ? -z.im : z.im};
}

INLINE void line_write(const struct lines *lines, struct line_type type, int64_t start, int64_t nth,
                       struct point z) {
    int64_t at = start + nth * lines->inner;
    if (type.form == LINE_HALF && 2 * nth > lines->length) return;
    if (type.form == LINE_HALF && (!nth || 2 * nth == lines->length)) z.im = 0;
    number_write(lines->data, type.doubles, type.form == LINE_REAL ? at : 2 * at, z.re);
    if (type.form != LINE_REAL) number_write(lines->data, type.doubles, 2 * at + 1, z.im);
}
