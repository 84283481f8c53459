#include "proto/csv_matrix.h"

#include "proto/charconv.h"
#include "proto/csv_cell.h"
#include "proto/host.h"
#include "proto/json_tensor.h"

#include <csv.h>
#include <math.h>
#include <string.h>

#define LONGEST_CELL (64 * KIB)
#define STRIDE (64 * KIB) /* of text, between chances to stop */
#define STRICT (CSV_APPEND_NULL | CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL)

struct place {
    int64_t row, column;
};

struct reader {
    const struct csv_options *options;
    struct csv_parser parser;
    const char *at, *end;
    size_t unasked;     /* bytes split since goes_on was asked */
    struct place place; /* of the last cell; the column is 0 before a row's first */
    bool after_return;  /* a line feed now would end no row of its own */
    bool found_number;
    int64_t first_row, columns;
    bool has_decimal_comma;
    struct place grouped; /* the first cell whose point may group thousands */
    char *elements;
    size_t count;
    struct error *err;
    bool failed;
};

typedef void cell_fn(void *cell, size_t length, void *reader);
typedef void row_fn(int ending, void *reader);

/* Says where the error, which is set, was found. */
static void fail_at(struct reader *r, struct place place) {
    char where[64];
    snprintf(where, sizeof where, "row %lld, column %lld", (long long)place.row, (long long)place.column);
    error_prefix(r->err, where);
    r->failed = true;
}

#define REFUSE(r, place, ...) (error_format((r)->err, ERR_INVALID_REQUEST, __VA_ARGS__), fail_at(r, place))

static struct place next_cell(const struct reader *r) {
    return (struct place){r->place.row, r->place.column + 1};
}

/* libcsv would grow its buffer by equal steps, in quadratic time. It gets one that is large enough. */
static void *allocate_once(void *old, size_t size) {
    return old || size < LONGEST_CELL ? NULL : host_alloc(size);
}

static void report_parser(struct reader *r) {
    if (r->failed) return;
    if (csv_error(&r->parser) == CSV_EPARSE)
        REFUSE(r, next_cell(r), "a quotation mark is out of place, or is never closed");
    else if (csv_get_buffer_size(&r->parser))
        REFUSE(r, next_cell(r), "the cell is longer than 64 KiB");
    else
        r->failed = !error_no_memory(r->err);
}

/* The text from `at` up to `end`. */
static bool split(struct reader *r, const char *end, cell_fn *take_cell, row_fn *take_row) {
    for (const char *at = r->at; at < end && !r->failed;) {
        size_t part = LESSER((size_t)(end - at), STRIDE);
        if (csv_parse(&r->parser, at, part, take_cell, take_row, r) != part) report_parser(r);
        at += part;
        if ((r->unasked += part) < STRIDE || r->failed) continue;
        r->unasked = 0;
        r->failed = r->options->goes_on && !r->options->goes_on(r->options->context);
    }
    if (!r->failed && csv_fini(&r->parser, take_cell, take_row, r)) report_parser(r);
    return !r->failed;
}

static bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

static bool is_separator(char c) {
    return c == ',' || c == ';' || c == '\t';
}

struct outline {
    const char *next; /* row */
    char separator;
    bool spans_lines;
};

/* libcsv must be told the separator, so an opening row is first looked over with all three in mind. */
static struct outline outline_row(const char *at, const char *end) {
    struct outline row = {.separator = ','};
    bool quoted = false, may_open = true;
    for (; at < end && (quoted || !is_line_end(*at)); at++) {
        if (*at == '"' && (quoted || may_open)) {
            quoted = !quoted;
            may_open = true;
        } else if (quoted) {
            row.spans_lines |= is_line_end(*at);
        } else {
            if (*at == '\t' || (*at == ';' && row.separator == ',')) row.separator = *at;
            may_open = is_separator(*at) || (may_open && *at == ' ');
        }
    }
    row.next = at + (end - at >= 2 && !memcmp(at, "\r\n", 2) ? 2 : at < end);
    return row;
}

/* libcsv leaves the spaces within quotes. */
static char *trim(char *cell, size_t *length) {
    while (*length && cell[*length - 1] == ' ') cell[--*length] = '\0';
    for (; *cell == ' '; cell++) --*length;
    return cell;
}

static void look_for_number(void *text, size_t length, void *reader) {
    struct reader *r = reader;
    r->place.column++;
    char *cell = trim(text, &length);
    if (*cell == ',' && csv_get_delim(&r->parser) == ';') *cell = '.';
    r->found_number |= csv_cell_resembles_number(cell);
}

/* Moves to the first row of numbers, and takes its separator. */
static bool pass_headings(struct reader *r) {
    for (; r->at < r->end; r->place = (struct place){r->place.row + 1}) {
        struct outline row = outline_row(r->at, r->end);
        csv_set_delim(&r->parser, (unsigned char)row.separator);
        /* A title may have a stray quote, as long as that swallows no other line. */
        csv_set_opts(&r->parser, row.spans_lines ? STRICT : CSV_APPEND_NULL);
        if (!split(r, row.next, look_for_number, NULL)) return false;
        bool is_counted = r->options->skip != CSV_SKIP_HEADINGS;
        if (is_counted ? r->place.row > r->options->skip && r->place.column : r->found_number) {
            r->place.column = 0;
            r->first_row = r->place.row;
            return true;
        }
        r->at = row.next;
    }
    REFUSE(r, next_cell(r), "the file ends before any row of numbers");
    return false;
}

static void refuse_cell(struct reader *r, const char *cell) {
    char shown[41];
    size_t length = 0;
    for (; cell[length] && length < sizeof shown - 1; length++) /* the file may be in any encoding */
        shown[length] = (char)(cell[length] >= ' ' && cell[length] <= '~' ? cell[length] : '?');
    shown[length] = '\0';
    REFUSE(
        r, r->place, "'%s' is not a number%s", shown,
        csv_cell_resembles_number(cell)
            ? "; separate cells with commas, semicolons or tabs, group no digits, and use a decimal comma only with semicolons"
        : r->place.row == r->first_row ? "; if this row is a heading, pass it with ?skip="
                                       : "");
}

/* Whether the cell is a number, once any decimal comma has become a point. */
static bool settle_point(struct reader *r, char *cell) {
    if (csv_get_delim(&r->parser) != ';') return csv_cell_is_number(cell);
    char *comma = strchr(cell, ',');
    if (comma) *comma = '.';
    bool is_number = csv_cell_is_number(cell);
    if (comma && !is_number) *comma = ',';
    if (!comma && !r->grouped.row && csv_cell_may_group_thousands(cell)) r->grouped = r->place;
    r->has_decimal_comma |= comma != NULL;
    return is_number;
}

static void store_cell(void *text, size_t length, void *reader) {
    struct reader *r = reader;
    if (r->failed) return;
    r->place.column++;
    char *cell = trim(text, &length);
    struct reading as = r->options->as;
    if (strlen(cell) < length)
        REFUSE(r, r->place, "the cell holds a NUL, so this is not text in UTF-8");
    else if (length && !settle_point(r, cell))
        refuse_cell(r, cell);
    else if (r->has_decimal_comma && r->grouped.row)
        REFUSE(r, r->grouped,
               "the file has decimal commas, so this point may group thousands; group no digits");
    else if (!csv_cell_store(cell, as, r->elements + r->count++ * dtype_size(as.dtype), r->err))
        fail_at(r, r->place);
}

static void end_row(int ending, void *reader) {
    struct reader *r = reader;
    int64_t cells = r->place.column;
    if (r->failed) return;
    if (!r->columns) r->columns = cells;
    if (cells && cells != r->columns)
        REFUSE(r, ((struct place){r->place.row, LESSER(cells, r->columns) + 1}),
               "the row has %lld cells, but row %lld has %lld", (long long)cells, (long long)r->first_row,
               (long long)r->columns);
    r->place = (struct place){r->place.row + (cells || ending != '\n' || !r->after_return)};
    r->after_return = ending == '\r';
}

/* Each cell but the last ends at a separator, or at the end of a line that is not empty. */
static size_t most_cells(const char *at, const char *end, char separator) {
    size_t cells = 1;
    for (char before = '\n'; at < end; before = *at++)
        cells += *at == separator || (is_line_end(*at) && !is_line_end(before));
    return cells;
}

static bool read_numbers(struct reader *r) {
    struct meter *meter = r->options->meter;
    size_t bytes =
        most_cells(r->at, r->end, (char)csv_get_delim(&r->parser)) * dtype_size(r->options->as.dtype);
    if (meter && !meter->charge(meter, bytes, r->err)) return false;
    if (!(r->elements = host_alloc(bytes))) return error_no_memory(r->err);
    csv_set_opts(&r->parser, STRICT);
    return split(r, r->end, store_cell, end_row);
}

bool csv_matrix_read(const char *text, size_t length, const struct csv_options *options,
                     struct csv_matrix *matrix, struct error *err) {
    struct reader r = {options, .at = text, .end = text + length, .place = {1}, .err = err};
    *matrix = (struct csv_matrix){0};
    if (length >= 2 && (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2) || !text[0] || !text[1]))
        return REFUSE(&r, next_cell(&r), "the file seems to be in UTF-16; save it as UTF-8"), false;
    if (length >= 3 && !memcmp(text, "\xef\xbb\xbf", 3)) r.at += 3;
    csv_init(&r.parser, STRICT);
    csv_set_blk_size(&r.parser, LONGEST_CELL);
    csv_set_realloc_func(&r.parser, allocate_once);
    bool ok = pass_headings(&r) && read_numbers(&r);
    csv_free(&r.parser);
    matrix->elements = r.elements;
    if (!ok) return false;
    matrix->type = (struct tensor_type){options->as.dtype,
                                        {.rank = 2, .dim = {(int64_t)r.count / r.columns, r.columns}}};
    return shape_check(&matrix->type.shape, err);
}

/* In words that NumPy, pandas and R all read. */
static char *print_cell(char *out, enum dtype dtype, const char *element) {
    struct number number = number_load(dtype, element);
    if (dtype == DT_BOOL) return stpcpy(out, number.whole ? "1" : "0");
    if (isfinite(number.real)) return json_element_print(out, dtype, element);
    return stpcpy(out, isnan(number.real) ? "NaN" : number.real > 0 ? "Inf" : "-Inf");
}

void csv_matrix_write(struct text *out, enum dtype dtype, const char *elements, size_t first, size_t count,
                      size_t columns) {
    for (size_t i = 0; i < count; i++) {
        char *room = text_reserve(out, MAX_NUMBER_TEXT + 3);
        if (!room) return;
        char *end = print_cell(room, dtype, elements + i * dtype_size(dtype));
        *end++ = (first + i + 1) % columns ? ',' : '\n';
        text_advance(out, (size_t)(end - room));
    }
}
