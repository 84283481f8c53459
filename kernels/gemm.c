#include "kernels/gemm.h"

bool gemm_fits(const struct routine_call *call) {
    const struct tensor_type *a = &call->inputs[0].type;
    int64_t longest = GREATER(GREATER(a->shape.dim[1], a->shape.dim[2]), argument_row_length(call->outputs));
    return a->shape.dim[0] <= INT32_MAX &&
           longest <= INT32_MAX / (int64_t)dtype_size(call->outputs->type.dtype);
}

bool gemm_supports(const struct target *target, const struct routine_call *call) {
    (void)target;
    return dtype_is_inexact(call->inputs->type.dtype) && gemm_fits(call);
}

static struct gemm_operand operand_of(const struct argument *matrices) {
    const int64_t *dim = matrices->type.shape.dim, *stride = matrices->layout.stride;
    bool by_rows = (dim[2] == 1 || stride[2] == 1) && (dim[1] == 1 || stride[1] >= dim[2]);
    int outer = by_rows ? 1 : 2;
    return (struct gemm_operand){NULL, dim[outer] == 1 ? dim[3 - outer] : stride[outer], stride[0],
                                 matrices->request_stride, !by_rows};
}

struct gemm gemm_of_call(const struct routine_call *call) {
    const struct tensor_type *a = &call->inputs[0].type;
    return (struct gemm){a->dtype,
                         a->shape.dim[1],
                         argument_row_length(call->outputs),
                         a->shape.dim[2],
                         a->shape.dim[0],
                         1,
                         operand_of(&call->inputs[0]),
                         operand_of(&call->inputs[1]),
                         operand_of(call->outputs),
                         call->setting_count > 0 && call->settings[0].dim[0],
                         .activation = call->setting_count > 1
                                           ? (enum linear_activation)call->settings[1].dim[0]
                                           : LINEAR_PLAIN};
}

struct gemm gemm_of_run(const struct run *run, char *block, const struct step *step) {
    struct gemm g = gemm_of_call(&step->call);
    g.repeats = run_requests(run, step);
    g.a.address = run_argument(run, block, &step->call.inputs[0]);
    g.b.address = run_argument(run, block, &step->call.inputs[1]);
    g.c.address = run_argument(run, block, step->call.outputs);
    if (gemm_bias(&step->call)) g.bias = run_argument(run, block, gemm_bias(&step->call));
    struct gemm_operand *operands[] = {&g.a, &g.b, &g.c};
    if (g.repeats == 1) return g;

    /* Against a shared matrix, the requests are more rows, and the matrix is read once for them all. */
    if (g.batch == 1 && !g.b.repeat_stride && !g.a.transposed &&
        (g.m == 1 || g.a.repeat_stride == g.m * g.a.leading)) {
        if (g.m == 1) g.a.leading = g.a.repeat_stride;
        g.m *= g.folded = g.repeats;
        g.repeats = 1;
        return g;
    }
    bool one_stride = true;
    for (int i = 0; i < 3; i++) {
        if (g.batch == 1) operands[i]->batch_stride = operands[i]->repeat_stride;
        one_stride &= operands[i]->repeat_stride == g.batch * operands[i]->batch_stride;
    }
    if (one_stride) {
        g.batch *= g.folded = g.repeats;
        g.repeats = 1;
    }
    return g;
}
