#include "clients/c/tensorctl/print/array.h"

#include "clients/c/tensorctl/print/element.h"

#include <stdio.h>
#include <string.h>

enum { LINE_WIDTH = 75, MOST_SHOWN_WHOLE = 1000, EDGE_ITEMS = 3 };

struct printer {
    const struct tensor_type *type;
    bool summarised;
    struct element_format format;
    int column, owed_spaces; /* spaces wait, so that no line ends with any */
};

static int64_t next_index(const struct printer *p, int axis, int64_t index) {
    int64_t extent = p->type->shape.dim[axis];
    return p->summarised && index == EDGE_ITEMS - 1 ? GREATER(extent - EDGE_ITEMS, index + 1) : index + 1;
}

static const char *item_at(const struct printer *p, int axis, const char *elements, int64_t index) {
    const struct shape *shape = &p->type->shape;
    return elements +
           (size_t)(index * shape_product(shape, axis + 1, shape->rank)) * dtype_size(p->type->dtype);
}

static void visit_shown(struct printer *p, int axis, const char *elements,
                        void (*visit)(struct element_format *, const void *)) {
    if (axis == p->type->shape.rank)
        visit(&p->format, elements);
    else
        for (int64_t i = 0; i < p->type->shape.dim[axis]; i = next_index(p, axis, i))
            visit_shown(p, axis + 1, item_at(p, axis, elements, i), visit);
}

static void put(struct printer *p, const char *text) {
    int length = (int)strlen(text), visible = length;
    while (visible && text[visible - 1] == ' ') visible--;
    printf("%*s%.*s", p->owed_spaces, "", visible, text);
    p->owed_spaces = length - visible;
    p->column += length;
}

static void break_line(struct printer *p, int breaks, int indent) {
    while (breaks--) putchar('\n');
    p->column = p->owed_spaces = indent;
}

/* A line keeps room for all the closing brackets, whether it will have them or not. */
static void put_in_row(struct printer *p, const char *word, bool is_first) {
    int rank = (int)p->type->shape.rank;
    if (!is_first) p->column++, p->owed_spaces++;
    if (!is_first && p->column + (int)strlen(word) > LINE_WIDTH - rank) break_line(p, 1, rank);
    put(p, word);
}

static void print_axis(struct printer *p, int axis, const char *elements) {
    int inner_axes = (int)p->type->shape.rank - axis - 1;
    put(p, "[");
    for (int64_t i = 0, previous = -1; i < p->type->shape.dim[axis];
         previous = i, i = next_index(p, axis, i)) {
        bool follows_gap = i > previous + 1;
        if (inner_axes) {
            if (follows_gap) break_line(p, inner_axes, axis + 1), put(p, "...");
            if (i) break_line(p, inner_axes, axis + 1);
            print_axis(p, axis + 1, item_at(p, axis, elements, i));
        } else {
            char word[MAX_ELEMENT_TEXT];
            element_write(word, &p->format, item_at(p, axis, elements, i));
            if (follows_gap) put_in_row(p, "...", false);
            put_in_row(p, word, !i);
        }
    }
    put(p, "]");
}

void array_print(const struct tensor_type *type, const void *elements, const struct array_style *style) {
    int64_t count = shape_count(&type->shape);
    if (!count) {
        puts("[]");
    } else if (!type->shape.rank) {
        char word[MAX_ELEMENT_TEXT];
        element_write_alone(word, type->dtype, elements);
        puts(word);
    } else {
        struct printer p = {type, count > MOST_SHOWN_WHOLE && !style->full,
                            element_format_for(type->dtype, style->precision)};
        visit_shown(&p, 0, elements, element_survey);
        visit_shown(&p, 0, elements, element_measure);
        print_axis(&p, 0, elements);
        putchar('\n');
    }
}
