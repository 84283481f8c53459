#include "kernels/cuda/few_rows.h"
#include "kernels/cuda/routines.h"
#include "kernels/routines/siblings.h"

enum { PART_LINES = 512 }; /* a part has a multiple of this many, so that it still fills the device */

static bool prepare(struct libraries *libraries, const struct routine_call *call, struct error *err) {
    for (int i = 0; i < siblings_count(call); i++) {
        struct routine_call member = siblings_member(call, i);
        if (!blas_prepare(&libraries->blas, &member, err)) return false;
    }
    return true;
}

/* A part is some of the batch's products or, if they are too few, some rows or columns of each. */
static bool launch_with_blas(const struct launch *launch, struct gemm g, struct error *err) {
    int64_t product = 0, row = 0, column = 0;
    if (g.batch >= launch->parts)
        product = launch_share(launch, &g.batch, 1);
    else if (g.m >= g.n)
        row = launch_share(launch, &g.m, PART_LINES);
    else
        column = launch_share(launch, &g.n, PART_LINES);
    if (!g.batch || !g.m || !g.n) return true;
    g.a = gemm_operand_at(g.a, g.dtype, product, row, 0);
    g.b = gemm_operand_at(g.b, g.dtype, product, 0, column);
    g.c = gemm_operand_at(g.c, gemm_result_dtype(&g), product, row, column);
    if (g.bias) g.bias += column * (int64_t)dtype_size(g.dtype);
    return blas_launch(&launch->libraries->blas, g, launch->library_workspace, launch->stream, err);
}

/* Only now is it known how many rows the batch makes. */
static bool launch_matmul(const struct launch *launch, const struct step *step, struct error *err) {
    struct gemm products[MOST_SIBLINGS] = {0};
    int count = siblings_count(&step->call);
    bool by_stored = true;
    for (int i = 0; i < count; i++) {
        struct step member = *step;
        member.call = siblings_member(&step->call, i);
        by_stored &= launch->run->plan->buffers.items[member.call.inputs[1].buffer].region == REGION_OPERAND;
        /* A region that a routine touches is on the device, as the faults always are. */
        products[i] = gemm_of_run(launch->run, launch->blocks[REGION_FAULTS], &member);
    }
    if (launch->parts == 1 && few_rows_suits(launch->libraries->target, products, count))
        return few_rows_launch(launch, products, count, launch->overlaps && by_stored, err);
    for (int i = 0; i < count; i++)
        if (!launch_with_blas(launch, products[i], err)) return false;
    return true;
}

/* cuBLASLt's gelu takes a tanh that is only as exact as halves are. */
static bool supports_linear(const struct target *target, const struct routine_call *call) {
    const struct argument *bias = gemm_bias(call);
    struct gemm g = gemm_of_call(call);
    int64_t size = (int64_t)dtype_size(g.dtype);
    if (bias && (bias->request_stride || bias->layout.offset * size % BLAS_VECTOR_ALIGNMENT)) return false;
    return gemm_supports(target, call) && g.n > 1 && size <= (g.activation == LINEAR_GELU ? 2 : 4);
}

static bool supports_siblings(const struct target *target, const struct routine_call *call) {
    struct gemm products[MOST_SIBLINGS] = {0};
    for (int i = 0; i < siblings_count(call); i++) {
        struct routine_call member = siblings_member(call, i);
        products[i] = gemm_of_call(&member);
    }
    return few_rows_suits(target, products, siblings_count(call));
}

static bool supports_int8(const struct target *target, const struct routine_call *call) {
    (void)target;
    return gemm_fits(call);
}

const struct cuda_routine cuda_matmul = {{"matmul", gemm_supports}, prepare, launch_matmul, .splits = true};
const struct cuda_routine cuda_linear = {{"linear", supports_linear}, prepare, launch_matmul, .splits = true};
const struct cuda_routine cuda_siblings = {
    {"siblings", supports_siblings}, prepare, launch_matmul, .splits = true};
const struct cuda_routine cuda_int8_matmul = {
    {"int8_matmul", supports_int8}, prepare, launch_matmul, .splits = true};
