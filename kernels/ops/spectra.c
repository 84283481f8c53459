/* Fourier transforms, and the layout of their spectra. */
#include "kernels/routines/fourier.h"
#include "kernels/trace/trace.h"

#include <math.h>
#include <string.h>

#define LONGEST_TRANSFORM ((int64_t)1 << 40)

enum { X, LENGTHS, AXES, NORM };

struct transform {
    enum fourier_kind kind;
    int count, axes[MAX_RANK];
    int64_t lengths[MAX_RANK]; /* of the signal; -1 until x decides it */
};

static struct transform read_transform(struct trace *t, const struct value *args, enum fourier_kind kind) {
    int rank = value_extents(t, args[X]).rank;
    bool has_lengths = args[LENGTHS].kind != VALUE_NONE, has_axes = args[AXES].kind != VALUE_NONE;
    struct shape lengths = has_lengths ? value_pin_ints(t, args[LENGTHS], "s") : *RANK_ZERO,
                 axes = has_axes ? value_pin_ints(t, args[AXES], "axes") : *RANK_ZERO;
    struct transform transform = {kind, (int)(has_axes ? axes.rank : has_lengths ? lengths.rank : rank)};
    value_axes(t, args[AXES], rank);
    if (has_lengths && (lengths.rank != transform.count || lengths.rank > rank))
        trace_fail(t, ERR_ARGUMENT, "s must have one length for each axis that is transformed");
    if (!transform.count && fourier_is_real(kind))
        trace_fail(t, ERR_ARGUMENT, "there must be an axis to transform");
    for (int i = 0; i < transform.count; i++) {
        transform.axes[i] = trace_axis(t, has_axes ? axes.dim[i] : i - transform.count, rank);
        transform.lengths[i] = has_lengths ? lengths.dim[i] : -1;
    }
    return transform;
}

/* So that a dense tensor needs no copy. Only the last axis of a real transform must keep its place. */
static void order_axes(struct transform *transform) {
    for (int i = 1; i < transform->count - fourier_is_real(transform->kind); i++)
        for (int j = i; j && transform->axes[j - 1] > transform->axes[j]; j--) {
            struct transform before = *transform;
            transform->axes[j] = before.axes[j - 1], transform->lengths[j] = before.lengths[j - 1];
            transform->axes[j - 1] = before.axes[j], transform->lengths[j - 1] = before.lengths[j];
        }
}

static void check_length(struct trace *t, int64_t length, int axis) {
    if (length < 1)
        trace_fail(t, ERR_ARGUMENT, "a transform needs at least 1 point, but has %lld along axis %d",
                   (long long)length, axis);
    if (length > LONGEST_TRANSFORM)
        trace_fail(t, ERR_TOO_LARGE, "a transform of %lld points is past the limit of 2^40",
                   (long long)length);
}

/* Cut, or padded with zeros. */
static struct node *resized(struct node *x, int axis, int64_t extent) {
    struct shape margin = x->is.shape;
    margin.dim[axis] = extent - margin.dim[axis];
    if (margin.dim[axis] <= 0) return view_slice(x, axis, 0, extent, 1);
    return graph_concat((struct node *[]){x, graph_fill(x->graph, x->is.dtype, 0, &margin)}, 2, axis);
}

static double scale_of(struct trace *t, struct value norm, bool is_inverse, double points) {
    if (!strcmp(norm.text, "ortho")) return 1 / sqrt(points);
    if (strcmp(norm.text, "backward") != 0 && strcmp(norm.text, "forward") != 0)
        trace_fail(t, ERR_ARGUMENT, "norm must be \"backward\", \"ortho\" or \"forward\", not \"%.40s\"",
                   norm.text);
    return !strcmp(norm.text, "backward") == is_inverse ? 1 / points : 1;
}

static struct node *scaled(struct trace *t, struct node *x, double scale) {
    if (scale == 1) return x;
    return CALL_NODE(t, "multiply", value_of(x), value_from_number(t, number_from_real(scale)));
}

/* The scaling goes with the work that makes the input if there is any, and otherwise with what reads the
 * result. */
static struct node *transformed(struct trace *t, struct node *x, struct transform transform, double scale) {
    enum node_kind made_by = node_source(x)->is.kind;
    bool scales_first = transform.kind == FOURIER_TO_REAL || made_by == NODE_MAP || made_by == NODE_CAST;
    order_axes(&transform);
    x = fourier_along(scaled(t, x, scales_first ? scale : 1), transform.axes, transform.lengths,
                      transform.count, transform.kind);
    return scaled(t, x, scales_first ? 1 : scale);
}

static struct value signal_of(struct trace *t, struct value given, enum fourier_kind kind) {
    struct node *x = value_tensor(t, CALL(t, "_as_inexact", given));
    if (kind == FOURIER_FROM_REAL && dtype_is_complex(x->is.dtype))
        trace_fail(t, ERR_DTYPE, "x must be real, not %s", dtype_name(x->is.dtype));
    return value_like(t, graph_widen(x), given);
}

/* A length that varies stays data along any axis but one whose number of points it sets. */
static struct value build(struct trace *t, const struct value *args, enum fourier_kind kind,
                          bool is_inverse) {
    struct transform transform = read_transform(t, args, kind);
    unsigned all = 0, whole = 0;
    for (int i = 0; i < transform.count; i++) {
        all |= 1U << transform.axes[i];
        whole |= (unsigned)(transform.lengths[i] == -1) << transform.axes[i];
    }
    struct value signal = value_tied(t, signal_of(t, args[X], kind), whole);
    struct extents extents = value_extents(t, signal);
    struct node *x = extents_clear(t, signal.node, &extents, all);
    double points = 1;
    for (int i = 0; i < transform.count; i++) {
        int axis = transform.axes[i];
        bool is_last = i == transform.count - 1, reads_half = is_last && kind == FOURIER_TO_REAL;
        int64_t *length = &transform.lengths[i], extent = x->is.shape.dim[axis];
        if (*length == -1)
            *length = reads_half && args[LENGTHS].kind == VALUE_NONE ? 2 * (extent - 1) : extent;
        check_length(t, *length, axis);
        x = resized(x, axis, reads_half ? fourier_half(*length) : *length);
        extents.axis[axis] =
            (struct extent){is_last && kind == FOURIER_FROM_REAL ? fourier_half(*length) : *length};
        points *= (double)*length;
    }
    double scale = scale_of(t, args[NORM], is_inverse, points);
    enum dtype pairs = dtype_complex(x->is.dtype);
    struct shape shape = extents_shape(&extents);
    if (kind != FOURIER_FROM_REAL) x = graph_cast(x, pairs);
    if (!node_count(x))
        x = graph_fill(&t->graph, kind == FOURIER_TO_REAL ? dtype_part(pairs) : pairs, 0, &shape);
    else if (transform.count)
        x = transformed(t, x, transform, scale);
    return value_with(t, value_of(x), &extents);
}

#define DEFINE_BUILDER(name, kind, is_inverse)                                    \
    static struct value build_##name(struct trace *t, const struct value *args) { \
        return build(t, args, kind, is_inverse);                                  \
    }
DEFINE_BUILDER(fftn, FOURIER_FORWARD, false)
DEFINE_BUILDER(ifftn, FOURIER_INVERSE, true)
DEFINE_BUILDER(rfftn, FOURIER_FROM_REAL, false)
DEFINE_BUILDER(irfftn, FOURIER_TO_REAL, true)
DEFINE_BUILDER(hfftn, FOURIER_TO_REAL, false)
DEFINE_BUILDER(ihfftn, FOURIER_FROM_REAL, true)

/* It is even, and at least n. */
static struct value build_quick_length(struct trace *t, const struct value *args) {
    return value_from_int(t, 2 * fourier_quick_length(CEIL_DIV(arg_int(args[0]), 2)));
}

/* Whether an op on real numbers may go by way of transforms, which a device may lack and grad does not
 * follow. */
static struct value build_may_transform(struct trace *t, const struct value *args) {
    (void)args;
    return value_from_number(t, number_from_bool(!t->has_grad && fourier_is_available(&t->graph)));
}

#define ALONG_ONE "x, n: int = None, axis: int = -1, norm: word = 'backward'"
#define ALONG_SEVERAL "x, s: ints = None, axes: ints = None, norm: word = 'backward'"
#define CHECK_N "assert n is None or n > 0, 'n must be above 0'\n"
#define BUILT_BY(name) .build = build_##name, .padded = padded_by_builder

const struct op_row spectrum_ops[] = {
    {"fft", ALONG_ONE,
     "The discrete Fourier transform along the axis, once that is cut or padded with zeros to n. The norm says which direction divides by n, or with \"ortho\" that both divide by its root.",
     "{\"x\": [1, 2, 3, 4]}", CHECK_N "fftn(x, n, axis, norm)"},
    {"ifft", ALONG_ONE, "The inverse of fft.", "{\"x\": [4, 0, 0, 0]}", CHECK_N "ifftn(x, n, axis, norm)"},
    {"rfft", ALONG_ONE, "The fft of real numbers, without the negative frequencies, which mirror the others.",
     "{\"x\": [1, 2, 3, 4]}", CHECK_N "rfftn(x, n, axis, norm)"},
    {"irfft", ALONG_ONE, "The inverse of rfft: n real numbers, or by default 2 * (m - 1) from m frequencies.",
     "{\"x\": [4, 0, 4]}", CHECK_N "irfftn(x, n, axis, norm)"},
    {"hfft", ALONG_ONE,
     "The fft, which is real, of the signal with Hermitian symmetry whose first half is x.",
     "{\"x\": [1, 2, 3]}", CHECK_N "_hfftn(conj(x), n, axis, norm)"},
    {"ihfft", ALONG_ONE, "The inverse of hfft.", "{\"x\": [8, -2, 0, -2]}",
     CHECK_N "conj(_ihfftn(x, n, axis, norm))"},
    {"fftn", ALONG_SEVERAL,
     "fft along several axes, or all, with the lengths s. A length of -1 is the axis's own.",
     "{\"x\": [[1, 2], [3, 4]]}", BUILT_BY(fftn)},
    {"ifftn", ALONG_SEVERAL, "The inverse of fftn.", "{\"x\": [[10, -2], [-4, 0]]}", BUILT_BY(ifftn)},
    {"rfftn", ALONG_SEVERAL, "rfft along the last of the axes, and fft along the others.",
     "{\"x\": [[1, 2], [3, 4]]}", BUILT_BY(rfftn)},
    {"irfftn", ALONG_SEVERAL, "The inverse of rfftn.", "{\"x\": [[10, -2], [-4, 0]]}", BUILT_BY(irfftn)},
    {"fftfreq", "n: int, d: number = 1, *, dtype: dtype = 'float32'",
     "The frequencies of a Fourier transform of n samples that are d apart.", "{\"n\": 4}",
     "_frequencies(ifftshift(arange(n) - n // 2), n, d, dtype)"},
    {"rfftfreq", "n: int, d: number = 1, *, dtype: dtype = 'float32'",
     "Those of a transform of real samples.", "{\"n\": 4}", "_frequencies(arange(n // 2 + 1), n, d, dtype)"},
    {"fftshift", "x, axes: ints = None",
     "A spectrum with its zero frequency moved to the middle of the axes, or of all.",
     "{\"x\": [0, 1, 2, -2, -1]}", "_half_turn(x, axes, 1)"},
    {"ifftshift", "x, axes: ints = None", "The inverse of fftshift.", "{\"x\": [-2, -1, 0, 1, 2]}",
     "_half_turn(x, axes, -1)"},
    {"_frequencies", "cycles, n: int, d: number, dtype: dtype",
     .definition = "assert n > 0, 'n must be above 0'\n"
                   "astype(astype(cycles, 'float64') / (n * float(d)), dtype)"},
    {"_half_turn", "x, axes: ints = None, way: int = 1",
     .definition = "if axes is None: axes = [*range(x.ndim)]\n"
                   "roll(x, [way * (x.shape[_axis(x, a)] // 2) for a in axes], axes)"},
    {"_hfftn", ALONG_SEVERAL, BUILT_BY(hfftn)},
    {"_ihfftn", ALONG_SEVERAL, BUILT_BY(ihfftn)},
    {"_as_inexact", "x", .definition = "x if _is_complex(x) or _is_float(x) else x * 1.0"},
    {"_quick_length", "n: int", .build = build_quick_length},
    {"_may_transform", "x", .build = build_may_transform, .padded = padded_by_builder},
    {0},
};
