#include "kernels/routines/fourier.h"

#include <math.h>
#include <string.h>

enum { BITS_IN_A_PASS = 6, LARGEST_QUICK_PRIME = 127, PASSES_FOR_A_SLOW_PRIME = 8 };

static void infer(struct routine_call *call) {
    struct tensor_type type = call->inputs->type;
    int64_t *last = &type.shape.dim[type.shape.rank - 1],
            length = fourier_lengths(call)->dim[fourier_lengths(call)->rank - 1];
    *last = fourier_kind_of(call) == FOURIER_FROM_REAL ? fourier_half(length) : length;
    type.dtype =
        fourier_kind_of(call) == FOURIER_TO_REAL ? dtype_part(type.dtype) : dtype_complex(type.dtype);
    call->outputs->type = type;
}

static struct work cost(const struct routine_call *call) {
    const struct shape *lengths = fourier_lengths(call);
    double passes = 0;
    for (int axis = 0; axis < lengths->rank; axis++)
        passes += fmax(log2((double)lengths->dim[axis]) / BITS_IN_A_PASS, 1) *
                  (fourier_is_smooth(lengths->dim[axis], LARGEST_QUICK_PRIME) ? 1 : PASSES_FOR_A_SLOW_PRIME);
    return (struct work){2 * passes *
                         (double)GREATER(argument_bytes(call->inputs), argument_bytes(call->outputs))};
}

static void summarise(struct text *out, const struct routine_call *call) {
    tensor_type_print(out, &call->inputs->type);
    text_put(out, " to ");
    tensor_type_print(out, &call->outputs->type);
    if (fourier_kind_of(call) == FOURIER_INVERSE) text_put(out, ", inverse");
}

/* The real kinds go by the complex ones. That serves odd lengths, which do not halve, and which cuFFT would
 * take in pairs, so that one's NaN reached the other. The complex kinds go an axis at a time, and along one
 * as a convolution with a chirp, of a quick length. */
static const char definition[] =
    "n = lengths[-1]\n"
    "if kind > 1:\n"
    "    k = arange(n // 2 + 1)\n"
    "    is_own_mirror = 2 * k % n == 0\n"
    "    y = x if _is_complex(x) else _fourier(_as_complex(x), lengths, 0)[..., :len(k)]\n"
    "    if len(lengths) == 1: y = where(is_own_mirror, real(y), y)\n"
    "    if _is_complex(x):\n"
    "        y = concat([where(is_own_mirror, y, 2 * y), zeros_like(y[..., :n - len(k)])], -1)\n"
    "        y = real(_fourier(y, lengths, 1))\n"
    "elif len(lengths) > 1:\n"
    "    y = x\n"
    "    for axis in range(1, x.ndim): y = ifft(y, None, axis, 'forward') if kind else fft(y, None, axis)\n"
    "else:\n"
    "    assert n < 2 ** 31, 'a length with a large prime factor must be below 2^31 on this device'\n"
    "    k, size = arange(n), _quick_length(2 * n)\n"
    "    angles = astype(k * k % (2 * n), 'float64') * ((pi if kind else -pi) / n)\n"
    "    chirp = _like(complex(cos(angles), sin(angles)), x)\n"
    "    both_ways = concat([chirp, zeros([size - 2 * n + 1], x.dtype), flip(chirp[1:])])\n"
    "    y = ifft(fft(x * chirp, size) * fft(conj(both_ways)))[:, :n] * chirp\n"
    "y";

const struct routine fourier_routine = {
    "fourier", "x, lengths: ints, kind: int", .infer = infer, cost, .definition = definition,
    summarise, .takes_complex = true};

bool fourier_is_available(struct graph *g) {
    for (const struct implementation *const *row = g->target ? g->target->implementations : NULL; row && *row;
         row++)
        if (!strcmp((*row)->routine, fourier_routine.name))
            return !(*row)->missing || !(*row)->missing(g->target);
    return !g->target;
}

static struct node *along_few(struct node *x, const int *axes, const int64_t *lengths, int count,
                              enum fourier_kind kind) {
    int rank = (int)x->is.shape.rank, first = rank - count, order[MAX_RANK], undone[MAX_RANK], others = 0;
    unsigned transformed = 0;
    for (int i = 0; i < count; i++) transformed |= 1U << (order[first + i] = axes[i]);
    for (int axis = 0; axis < rank; axis++)
        if (!(transformed >> axis & 1)) order[others++] = axis;
    for (int axis = 0; axis < rank; axis++) undone[order[axis]] = axis;

    x = view_permute(x, order);
    struct shape shape = x->is.shape, stacked = {1 + count, {shape_product(&shape, 0, first)}},
                 setting = {count};
    memcpy(stacked.dim + 1, shape.dim + first, (size_t)count * sizeof *shape.dim);
    memcpy(setting.dim, lengths, (size_t)count * sizeof *lengths);
    bool is_odd = fourier_is_real(kind) && lengths[count - 1] % 2;
    if (kind == FOURIER_TO_REAL && !is_odd) x = graph_distinct_copy(x, false);
    struct node *y = *(is_odd ? routine_define : routine_call)(
        x->graph, &fourier_routine, INPUTS(view_reshape(x, &stacked)), SETTINGS(setting, *SHAPE(kind)));
    shape.dim[rank - 1] = node_row_length(y);
    return view_permute(view_reshape(y, &shape), undone);
}

struct node *fourier_along(struct node *x, const int *axes, const int64_t *lengths, int count,
                           enum fourier_kind kind) {
    int rest = count - MOST_FOURIER_AXES;
    if (rest <= 0) return along_few(x, axes, lengths, count, kind);
    if (kind == FOURIER_TO_REAL) x = fourier_along(x, axes, lengths, rest, FOURIER_INVERSE);
    x = along_few(x, axes + rest, lengths + rest, MOST_FOURIER_AXES, kind);
    if (kind == FOURIER_TO_REAL) return x;
    return fourier_along(x, axes, lengths, rest, kind == FOURIER_INVERSE ? kind : FOURIER_FORWARD);
}
