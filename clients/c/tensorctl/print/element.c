#include "clients/c/tensorctl/print/element.h"

#include "proto/json_tensor.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_NUMBER_WIDTH = MAX_ELEMENT_TEXT / 2 - 2 };

/* NumPy has no bfloat16, so that is shown as the float32 of the same value. */
static enum dtype shown_dtype(enum dtype dtype) {
    return dtype == DT_BF16 ? DT_F32 : dtype;
}

/* Where a magnitude calls for an exponent; float64 has a higher bound when alone. */
static double large_bound(enum dtype dtype, double for_float64) {
    return dtype == DT_F16 ? 1e3 : dtype == DT_F64 ? for_float64 : 1e6;
}

static bool is_scientific(const struct number_format *format) {
    enum dtype dtype = shown_dtype(format->dtype);
    return format->most > 0 &&
           (format->most >= large_bound(dtype, 1e8) || format->least < round_to_dtype(1e-4, dtype) ||
            round_to_dtype(format->most / format->least, dtype) > 1000);
}

/* Writes anything but a finite float, and tells whether it did. */
static bool write_word(char *out, enum dtype dtype, const void *element) {
    double x = number_load(dtype, element).real;
    if (dtype == DT_BOOL)
        stpcpy(out, x != 0 ? "True" : "False");
    else if (!dtype_is_float(dtype))
        *json_element_print(out, dtype, element) = '\0';
    else if (!isfinite(x))
        stpcpy(out, isnan(x) ? "nan" : x < 0 ? "-inf" : "inf");
    return !dtype_is_float(dtype) || !isfinite(x);
}

/* Where a decimal's point goes, and how many digits lie on each side of it. */
struct layout {
    int unit; /* the power of ten just before the point */
    int whole_digits, places;
};

static struct layout layout_of(const struct decimal *decimal, bool scientific) {
    int unit = scientific ? decimal->exponent : 0;
    return (struct layout){unit, GREATER(decimal->exponent - unit + 1, 1),
                           GREATER(decimal->count - 1 - decimal->exponent + unit, 0)};
}

static char *write_digits(char *out, const struct decimal *decimal, struct layout layout) {
    if (decimal->negative) *out++ = '-';
    for (int power = layout.whole_digits - 1; power >= -layout.places; power--) {
        *out++ = decimal_digit(decimal, layout.unit + power);
        if (!power) *out++ = '.';
    }
    *out = '\0';
    return out;
}

static struct decimal within_precision(const struct number_format *format, double x) {
    bool scientific = is_scientific(format);
    struct decimal shortest = decimal_shortest(x, shown_dtype(format->dtype));
    if (layout_of(&shortest, scientific).places <= format->precision) return shortest;
    return (scientific ? decimal_scientific : decimal_positional)(x, format->precision);
}

/* An imaginary part always has a sign. Returns where the number goes. */
static char *write_plus(char *out, bool shows_plus, double x) {
    return shows_plus && (isnan(x) || !signbit(x)) ? stpcpy(out, "+") : out;
}

static void survey(struct number_format *format, const void *element) {
    double magnitude = fabs(number_load(format->dtype, element).real);
    if (!dtype_is_float(format->dtype) || !isfinite(magnitude) || magnitude == 0) return;
    format->least = format->most > 0 ? fmin(format->least, magnitude) : magnitude;
    format->most = fmax(format->most, magnitude);
}

static void measure(struct number_format *format, const void *element) {
    char word[MAX_NUMBER_WIDTH];
    double x = number_load(format->dtype, element).real;
    if (write_word(write_plus(word, format->shows_plus, x), format->dtype, element)) {
        int width = (int)strlen(format->dtype == DT_BOOL ? "False" : word);
        format->word_width = GREATER(format->word_width, width);
        return;
    }
    struct decimal decimal = within_precision(format, x);
    struct layout layout = layout_of(&decimal, is_scientific(format));
    format->whole_width =
        GREATER(format->whole_width, (decimal.negative || format->shows_plus) + layout.whole_digits);
    format->places = GREATER(format->places, layout.places);
    if (is_scientific(format))
        format->exponent_width = GREATER(format->exponent_width, abs(decimal.exponent) < 100 ? 2 : 3);
}

static void write_float(char *out, const struct number_format *format, double x) {
    bool scientific = is_scientific(format);
    struct decimal decimal = within_precision(format, x);
    struct layout layout = layout_of(&decimal, scientific);
    if (!scientific) {
        sprintf(write_digits(out, &decimal, layout), "%*s", format->places - layout.places, "");
        return;
    }
    if (layout.places < format->places) /* it is filled out with its true digits, and not with zeros */
        decimal = decimal_scientific(x, format->places);
    out = write_digits(out, &decimal, (struct layout){decimal.exponent, 1, format->places});
    sprintf(out, "e%+0*d", format->exponent_width + 1, decimal.exponent);
}

static void write_number(char out[MAX_NUMBER_WIDTH], const struct number_format *format,
                         const void *element) {
    char word[MAX_NUMBER_WIDTH];
    double x = number_load(format->dtype, element).real;
    char *number = write_plus(word, format->shows_plus, x);
    if (!write_word(number, format->dtype, element)) write_float(number, format, x);
    int width =
        format->whole_width + 1 + format->places + (format->exponent_width ? format->exponent_width + 2 : 0);
    snprintf(out, MAX_NUMBER_WIDTH, "%*s", GREATER(width, format->word_width), word);
}

struct element_format element_format_for(enum dtype dtype, int precision) {
    enum dtype part = dtype_part(dtype);
    return (struct element_format){dtype_part_count(dtype), {{part, precision}, {part, precision, true}}};
}

static const char *part_of(const void *element, enum dtype part, size_t nth) {
    return (const char *)element + nth * dtype_size(part);
}

void element_survey(struct element_format *format, const void *element) {
    for (size_t i = 0; i < format->part_count; i++)
        survey(&format->parts[i], part_of(element, format->parts->dtype, i));
}

void element_measure(struct element_format *format, const void *element) {
    for (size_t i = 0; i < format->part_count; i++)
        measure(&format->parts[i], part_of(element, format->parts->dtype, i));
}

void element_write(char out[MAX_ELEMENT_TEXT], const struct element_format *format, const void *element) {
    write_number(out, format->parts, element);
    if (format->part_count == 1) return;
    write_number(out + strlen(out), &format->parts[1], part_of(element, format->parts->dtype, 1));
    char *last = out + strlen(out);
    stpcpy(last, " ");
    while (last[-1] == ' ') last--;
    *last = 'j';
}

/* A whole number ends in .0 if it has `least_places`. Returns the end. */
static char *write_alone(char *out, enum dtype dtype, const void *element, int least_places) {
    if (write_word(out, dtype, element)) return out + strlen(out);
    double x = number_load(dtype, element).real;
    bool scientific = x != 0 && (fabs(x) < 1e-4 || fabs(x) >= large_bound(dtype, 1e16));
    struct decimal decimal = decimal_shortest(x, shown_dtype(dtype));
    struct layout layout = layout_of(&decimal, scientific);
    if (!scientific) layout.places = GREATER(layout.places, least_places);
    char *end = write_digits(out, &decimal, layout) - !layout.places;
    *end = '\0';
    return scientific ? end + sprintf(end, "e%+03d", decimal.exponent) : end;
}

void element_write_alone(char out[MAX_ELEMENT_TEXT], enum dtype dtype, const void *element) {
    enum dtype part = dtype_part(dtype);
    struct number z = number_load(dtype, element);
    if (part == dtype) {
        write_alone(out, dtype, element, 1);
        return;
    }
    bool has_real = z.real != 0 || signbit(z.real);
    if (has_real) out = write_plus(write_alone(stpcpy(out, "("), part, element, 0), true, z.imaginary);
    stpcpy(write_alone(out, part, part_of(element, part, 1), 0), has_real ? "j)" : "j");
}
