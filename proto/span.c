#include "proto/span.h"

#include "proto/charconv.h"
#include "proto/half.h"

#include <math.h>

static const struct word {
    const char *text;
    double value;
    enum number_kind kind;
} words[] = {
    {"true", 1, NUMBER_BOOL},
    {"false", 0, NUMBER_BOOL},
    {"NaN", NAN, NUMBER_REAL},
    {"Infinity", INFINITY, NUMBER_REAL},
    {"-Infinity", -INFINITY, NUMBER_REAL},
    {"\"NaN\"", NAN, NUMBER_REAL},
    {"\"Infinity\"", INFINITY, NUMBER_REAL},
    {"\"-Infinity\"", -INFINITY, NUMBER_REAL},
};

static const struct word *word_at(const char *at) {
    for (size_t i = 0; i < COUNT(words); i++)
        if (*at == *words[i].text && !strncmp(at, words[i].text, strlen(words[i].text))) return &words[i];
    return NULL;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static const char *skip_digits(const char *at) {
    while (is_digit(*at)) at++;
    return at;
}

static bool starts_number(const char *at) {
    return is_digit(at[*at == '-']);
}

/* Follows JSON's grammar, and stops where the text leaves it. */
static const char *skip_number(const char *at, enum number_kind *kind) {
    at += *at == '-';
    const char *whole_end = at = *at == '0' ? at + 1 : skip_digits(at);
    if (*at == '.' && is_digit(at[1])) at = skip_digits(at + 1);
    if (*at == 'e' || *at == 'E') {
        const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
        if (is_digit(*exponent)) at = skip_digits(exponent);
    }
    *kind = at == whole_end ? NUMBER_WHOLE : NUMBER_REAL;
    return at;
}

/* The state of a scan. Depths beyond the pairs of the greatest rank are counted but not measured. */
struct scan {
    struct span *span;
    int64_t depth, bottom, items[MAX_RANK + 1];
    bool rank_known, measured[MAX_RANK];
};

static void note_defect(struct scan *scan, enum span_defect defect) {
    scan->span->defect = GREATER(scan->span->defect, defect);
}

/* An element or an empty list stands at the current depth, which must be the rank. */
static void note_bottom(struct scan *scan) {
    if (!scan->rank_known) scan->span->shape.rank = LESSER(scan->bottom = scan->depth, MAX_RANK);
    scan->rank_known = true;
    if (scan->depth != scan->bottom) note_defect(scan, SPAN_RAGGED);
}

static void open_list(struct scan *scan) {
    if (scan->depth <= MAX_RANK)
        scan->items[scan->depth] = 0;
    else
        note_defect(scan, SPAN_TOO_DEEP);
    scan->depth++;
}

static void close_list(struct scan *scan) {
    int64_t axis = --scan->depth;
    if (axis == MAX_RANK) note_defect(scan, scan->items[axis] == 2 ? SPAN_DEEP_PAIRS : SPAN_TOO_DEEP);
    if (axis >= MAX_RANK) return;
    if (scan->measured[axis] && scan->span->shape.dim[axis] != scan->items[axis])
        note_defect(scan, SPAN_RAGGED);
    scan->span->shape.dim[axis] = scan->items[axis];
    scan->measured[axis] = true;
}

/* Returns the element's end, or NULL if none is there. */
static const char *scan_element(struct scan *scan, const char *at) {
    enum number_kind kind = NUMBER_BOOL;
    const struct word *word;
    if (starts_number(at)) {
        at = skip_number(at, &kind);
    } else if ((word = word_at(at))) {
        at += strlen(word->text);
        kind = word->kind;
    } else if (scan->depth && !strncmp(at, "null", 4)) {
        at += 4;
        note_defect(scan, SPAN_HAS_NULL);
    } else {
        return NULL;
    }
    scan->span->kind = GREATER(scan->span->kind, kind);
    note_bottom(scan);
    return at;
}

bool span_scan(const char *text, struct span *span) {
    *span = (struct span){.text = text};
    struct scan scan = {.span = span};
    for (const char *at = text;; at = json_skip_space(at + 1)) {
        span->end = at;
        if (*at == '[') {
            open_list(&scan);
            at = json_skip_space(at + 1);
            if (*at != ']') {
                at--;
                continue;
            }
            at++;
            span->kind = GREATER(span->kind, NUMBER_WHOLE);
            note_bottom(&scan);
            close_list(&scan);
        } else if (!(at = scan_element(&scan, at))) {
            return false;
        }
        for (; scan.depth; at++, close_list(&scan)) {
            if (scan.depth <= MAX_RANK + 1) scan.items[scan.depth - 1]++;
            at = json_skip_space(at);
            if (*at != ']') break;
        }
        span->end = at;
        if (!scan.depth || *at != ',') return !scan.depth;
    }
}

bool span_next_item(const struct span *list, struct span *item) {
    const char *before = item->text ? json_skip_space(item->end) : list->text;
    const char *at = json_skip_space(before + 1);
    if (*before == ']' || *at == ']') return false;
    if (!span_scan(at, item)) *item = (struct span){at, at + strlen("null"), .defect = SPAN_HAS_NULL};
    return true;
}

bool span_check(const struct span *span, struct error *err) {
    static const char *const messages[] = {
        [SPAN_RAGGED] = "the data is ragged: lists at one depth must have one length",
        [SPAN_TOO_DEEP] = "the data is nested more than 8 deep, which is the greatest rank",
        [SPAN_HAS_NULL] = "the data holds null; write NaN for a missing number",
    };
    enum span_defect defect = span->defect == SPAN_DEEP_PAIRS ? SPAN_TOO_DEEP : span->defect;
    return !defect || error_set(err, ERR_INVALID_REQUEST, "%s", messages[defect]);
}

static const char *next_element(const char *at) {
    while (*at == ',' || *at == '[' || *at == ']' || *at <= ' ') at++;
    return at;
}

static bool read_element(const char **at, struct number *number, struct error *err) {
    const char *first = next_element(*at);
    if (starts_number(first)) {
        enum number_kind kind;
        *at = skip_number(first, &kind);
        return number_parse(first, *at, number, err);
    }
    const struct word *word = word_at(first);
    *at = first + strlen(word->text);
    *number = word->kind == NUMBER_BOOL ? number_from_bool(word->value != 0) : number_from_real(word->value);
    return true;
}

/* The common case, which also rounds the digits just once. False leaves the element to the general path. */
static bool read_float(const char **at, struct reading as, char *out) {
    enum number_kind kind;
    const char *first = next_element(*at);
    if (!starts_number(first)) return false;
    const char *end = skip_number(first, &kind);
    if (as.dtype == DT_F32) {
        float value = parse_float(first, end);
        if (fabsf(value) >= (as.by_default ? 0x1p24F : INFINITY)) return false;
        memcpy(out, &value, sizeof value);
    } else if (as.dtype == DT_F64) {
        double value = parse_double(first, end);
        if (isinf(value)) return false;
        memcpy(out, &value, sizeof value);
    } else {
        float value = float_round_odd(parse_double(first, end));
        uint16_t half = as.dtype == DT_F16 ? float16_round(value) : bfloat16_round(value);
        if (fabsf(value) > 0x1p15F) return false; /* it might overflow */
        memcpy(out, &half, sizeof half);
    }
    *at = end;
    return true;
}

bool span_store_numbers(const struct span *span, struct reading as, void *out, struct error *err) {
    as.by_default &= span->kind == NUMBER_WHOLE;
    const char *at = span->text;
    char *element = out;
    int64_t count = shape_count(&span->shape) * (span->defect == SPAN_DEEP_PAIRS ? 2 : 1);
    for (int64_t left = count; left; left--, element += dtype_size(as.dtype)) {
        struct number number;
        if (dtype_is_float(as.dtype) && read_float(&at, as, element)) continue;
        if (!read_element(&at, &number, err) || !number_store(&number, as, element, err)) return false;
    }
    return true;
}

bool span_store(const struct span *span, struct reading as, void *out, struct error *err) {
    as.dtype = dtype_part(as.dtype);
    return span_store_numbers(span, as, out, err);
}

bool span_numbers(const struct span *span, struct number *numbers, int64_t count, struct error *err) {
    const char *at = span->text;
    for (int64_t i = 0; i < count; i++)
        if (!read_element(&at, &numbers[i], err)) return false;
    return true;
}
