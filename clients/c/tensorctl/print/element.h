/* An array's elements as NumPy writes them: all in one notation, and of one width. */
#pragma once

#include "clients/c/tensorctl/print/decimal.h"

enum { MAX_ELEMENT_TEXT = 128 };

/* Begin with element_format_for. Then pass every element that will be shown to element_survey, and again to
 * element_measure, before any goes to element_write. */
struct element_format {
    size_t part_count;
    struct number_format {
        enum dtype dtype;
        int precision;
        bool shows_plus;
        double least, most; /* magnitudes, of the finite floats other than zero */
        int whole_width, places, exponent_width, word_width;
    } parts[2]; /* those of a complex number are laid out apart */
};

struct element_format element_format_for(enum dtype dtype, int precision);
void element_survey(struct element_format *format, const void *element);
void element_measure(struct element_format *format, const void *element);
void element_write(char out[MAX_ELEMENT_TEXT], const struct element_format *format, const void *element);

/* A tensor of no axes, which has rules of its own. */
void element_write_alone(char out[MAX_ELEMENT_TEXT], enum dtype dtype, const void *element);
