#include "proto/csv_cell.h"

#include "proto/charconv.h"

#include <math.h>
#include <string.h>
#include <strings.h>

static const char *past_sign(const char *at) {
    return at + (*at == '+' || *at == '-');
}

static const char *past_digits(const char *at) {
    while (*at >= '0' && *at <= '9') at++;
    return at;
}

static bool is_nan(const char *word) {
    return !strcasecmp(word, "nan");
}

static bool is_infinity(const char *word) {
    return !strcasecmp(word, "inf") || !strcasecmp(word, "infinity");
}

/* NULL if no decimal number starts there. */
static const char *past_decimal(const char *at) {
    const char *first = past_sign(at), *point = past_digits(first);
    const char *end = *point == '.' ? past_digits(point + 1) : point;
    if (end - first == (*point == '.')) return NULL;
    if (*end != 'e' && *end != 'E') return end;
    const char *exponent = past_sign(end + 1);
    end = past_digits(exponent);
    return end > exponent ? end : NULL;
}

bool csv_cell_is_number(const char *cell) {
    const char *end = past_decimal(cell);
    return end ? !*end : is_nan(past_sign(cell)) || is_infinity(past_sign(cell));
}

bool csv_cell_resembles_number(const char *cell) {
    for (const char *at = past_decimal(cell); at; at = past_decimal(at + strspn(at, ", '"))) {
        if (!*at) return true;
        if (!strchr(".,' ", *at)) break;
    }
    return csv_cell_is_number(cell);
}

bool csv_cell_may_group_thousands(const char *cell) {
    const char *first = past_sign(cell), *point = past_digits(first);
    return *first != '0' && point > first && point - first <= 3 && *point == '.' &&
           past_digits(point + 1) - point == 4 && !point[4];
}

bool csv_cell_store(const char *cell, struct reading as, void *out, struct error *err) {
    const char *first = cell + (*cell == '+'), *end = past_decimal(cell);
    struct number number;
    if (!end)
        number = number_from_real(!is_infinity(past_sign(cell)) ? NAN : *cell == '-' ? -INFINITY : INFINITY);
    else if (!number_parse(first, end, &number, err))
        return false;
    if (end && as.dtype == DT_F32 && number.kind == NUMBER_REAL) { /* through a double it would round twice */
        float single = parse_float(first, end);
        if (isfinite(single)) return memcpy(out, &single, sizeof single);
    }
    if (number_store(&number, as, out, err)) return true;
    if (err->code == ERR_DTYPE)
        error_format(err, ERR_DTYPE, "%s cannot hold %.40s exactly; ask for a dtype, as with ?as=int64",
                     dtype_name(as.dtype), cell);
    return false;
}
