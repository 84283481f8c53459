#include "kernels/ops/ops.h"

#include "kernels/routines/routines.h"
#include "kernels/trace/catalogue.h"

// clang-format off
#define GROUPS(X) /* rows, title */ \
    X(choosing, "Choosing") X(sign, "Signs") X(activation, "Activations") X(reduction, "Reductions") X(moment, "Reductions") \
    X(running, "Reductions") X(statistic, "Statistics") X(histogram, "Statistics") X(signal, "Signals") \
    X(spectrum, "Spectra") \
    X(product, "Products") X(matrix, "Products") \
    X(system, "Linear algebra") X(decomposition, "Linear algebra") X(stack, "Linear algebra") \
    X(shape, "Shape") X(arrangement, "Shape") \
    X(indexing, "Indexing") X(creation, "Creation") \
    X(random, "Random") X(order, "Order") X(set, "Order") \
    X(sparse, "Sparse") X(special, "Special") X(loss, "Losses") \
    X(attention, "Networks") X(convolution, "Networks") X(pool, "Networks") X(resize, "Networks") X(pad, "Networks")
// clang-format on

#define AS_DECLARATION(rows, title) extern const struct op_row rows##_ops[];
GROUPS(AS_DECLARATION)

#define AS_ROW(rows, title) {title, rows##_ops},
static const struct {
    const char *title;
    const struct op_row *rows;
} groups[] = {GROUPS(AS_ROW)};

bool ops_load(struct error *err) {
    if (catalogue_count()) return true;
    bool ok = catalogue_add_formulas(err);
    for (size_t i = 0; ok && i < COUNT(groups); i++)
        ok = catalogue_add_group(groups[i].title, groups[i].rows, err);
    for (const struct routine *const *routine = all_routines; ok && *routine; routine++)
        ok = catalogue_add_routine(*routine, err);
    return ok;
}
