/* cuBLASLt is column-major, where our row-major c = a b reads as c' = b' a'. So b is its first operand. */
#include "kernels/cuda/blas.h"

#include <cublasLt.h>

enum {
    MOST_RECIPES = 4096,
    MOST_OFFERS = 32,
    LONGEST_BATCH = 32768, /* some algorithms give the batch a grid axis that ends at 65535 */
    FULL_ALIGNMENT = 256,
};

/* All that the choice of an algorithm rests on. It is compared as bytes, so it has no padding. */
struct problem {
    int64_t allow_tf32, batch, epilogue, folded;
    struct problem_matrix {
        int64_t dtype, rows, columns, leading, batch_stride, transposed,
            alignment; /* as it lies, column-major */
    } matrices[3];
};

struct recipe {
    struct cached cached;
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t layouts[3];
    cublasLtMatmulAlgo_t algorithm;
};

static bool blas_ok(cublasStatus_t status, const char *what, struct error *err) {
    if (status == CUBLAS_STATUS_SUCCESS) return true;
    /* cuBLASLt does not say whether the device is lost. Our streams do not block the null one, which is idle.
     */
    CUresult health = cuStreamQuery(NULL);
    if (health && health != CUDA_ERROR_NOT_READY) return driver_fail(health, what, err);
    return error_set(err, status == CUBLAS_STATUS_ALLOC_FAILED ? ERR_OUT_OF_MEMORY : ERR_INTERNAL,
                     "the device failed to %s: %s", what, cublasLtGetStatusString(status));
}

bool blas_open(struct blas *blas, int architecture, struct error *err) {
    blas->workspace_bytes = architecture >= 90 ? 32 * MIB : 4 * MIB;
    blas->defects = defects_of(architecture, cublasLtGetVersion());
    cache_init(&blas->recipes, MOST_RECIPES * sizeof(struct recipe));
    return blas_ok(cublasLtCreate(&blas->handle), "start cuBLASLt", err);
}

void blas_close(struct blas *blas) {
    if (!blas->handle) return;
    cache_clear(&blas->recipes);
    cublasLtDestroy(blas->handle);
}

static struct problem_matrix describe(const struct gemm *g, const struct gemm_operand *matrix, int64_t rows,
                                      int64_t columns) {
    enum dtype dtype = matrix == &g->c ? gemm_result_dtype(g) : g->dtype;
    int64_t batch_stride = g->batch > 1 ? matrix->batch_stride : 0;
    uint64_t starts =
        device_pointer(matrix->address) | (uint64_t)batch_stride * dtype_size(dtype) | FULL_ALIGNMENT;
    int64_t alignment = (int64_t)(starts & -starts);
    return (struct problem_matrix){dtype,
                                   matrix->transposed ? rows : columns,
                                   matrix->transposed ? columns : rows,
                                   matrix->leading,
                                   batch_stride,
                                   matrix->transposed,
                                   alignment == FULL_ALIGNMENT ? alignment
                                                               : LESSER(alignment, BLAS_VECTOR_ALIGNMENT)};
}

static cublasStatus_t lay_out(cublasLtMatrixLayout_t layout, const struct problem *problem,
                              const struct problem_matrix *matrix) {
    static const cudaDataType types[DT_COUNT] = {
        [DT_I8] = CUDA_R_8I,   [DT_I32] = CUDA_R_32I, [DT_F16] = CUDA_R_16F, [DT_BF16] = CUDA_R_16BF,
        [DT_F32] = CUDA_R_32F, [DT_F64] = CUDA_R_64F, [DT_C64] = CUDA_C_32F, [DT_C128] = CUDA_C_64F};
    int32_t batch = (int32_t)problem->batch;
    cublasStatus_t status = cublasLtMatrixLayoutInit(layout, types[matrix->dtype], (uint64_t)matrix->rows,
                                                     (uint64_t)matrix->columns, matrix->leading);
    if (!status)
        status = cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch,
                                                  sizeof batch);
    if (!status)
        status = cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                                  &matrix->batch_stride, sizeof matrix->batch_stride);
    return status;
}

static cublasLtEpilogue_t epilogue_of(const struct gemm *g) {
    static const cublasLtEpilogue_t epilogues[][2] = {
        [LINEAR_PLAIN] = {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS},
        [LINEAR_RELU] = {CUBLASLT_EPILOGUE_RELU, CUBLASLT_EPILOGUE_RELU_BIAS},
        [LINEAR_GELU] = {CUBLASLT_EPILOGUE_GELU, CUBLASLT_EPILOGUE_GELU_BIAS}};
    return epilogues[g->activation][g->bias != NULL];
}

/* How a dtype's products are summed, and the factors in d = 1 (a b) + 0 c. */
struct arithmetic {
    cublasComputeType_t compute;
    cudaDataType factor_type;
    _Alignas(WIDEST_ELEMENT) union {
        int32_t whole;
        float single;
        double twice;
        float singles[2]; /* a complex number's parts */
        double doubles[2];
    } one, zero;
};

static const struct arithmetic *arithmetic_of(enum dtype dtype, bool allow_tf32) {
    static const struct arithmetic integers = {CUBLAS_COMPUTE_32I, CUDA_R_32I, {.whole = 1}, {.whole = 0}},
                                   floats = {CUBLAS_COMPUTE_32F, CUDA_R_32F, {.single = 1}, {.single = 0}},
                                   tf32 = {CUBLAS_COMPUTE_32F_FAST_TF32,
                                           CUDA_R_32F,
                                           {.single = 1},
                                           {.single = 0}},
                                   doubles = {CUBLAS_COMPUTE_64F, CUDA_R_64F, {.twice = 1}, {.twice = 0}};
    static const struct arithmetic complex_floats = {CUBLAS_COMPUTE_32F,
                                                     CUDA_C_32F,
                                                     {.singles = {1}},
                                                     {.singles = {0}}},
                                   complex_doubles = {
                                       CUBLAS_COMPUTE_64F, CUDA_C_64F, {.doubles = {1}}, {.doubles = {0}}};
    if (dtype_is_complex(dtype)) return dtype == DT_C64 ? &complex_floats : &complex_doubles;
    return dtype == DT_I8 ? &integers : dtype == DT_F64 ? &doubles : allow_tf32 ? &tf32 : &floats;
}

static cublasStatus_t set_bias(cublasLtMatmulDesc_t operation, const void *bias) {
    return cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias);
}

static cublasStatus_t describe_operation(struct recipe *recipe, const struct problem *problem) {
    const struct arithmetic *arithmetic =
        arithmetic_of((enum dtype)problem->matrices->dtype, problem->allow_tf32);
    uint32_t epilogue = (uint32_t)problem->epilogue;
    cublasStatus_t status =
        cublasLtMatmulDescInit(&recipe->operation, arithmetic->compute, arithmetic->factor_type);
    if (!status)
        status = cublasLtMatmulDescSetAttribute(&recipe->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                                sizeof epilogue);
    /* The choice of an algorithm looks at how the bias is aligned. */
    if (!status && epilogue & CUBLASLT_EPILOGUE_BIAS)
        status = set_bias(&recipe->operation, device_address(BLAS_VECTOR_ALIGNMENT));
    for (int i = 0; !status && i < 2; i++) {
        int32_t turn = problem->matrices[i].transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
        status = cublasLtMatmulDescSetAttribute(&recipe->operation,
                                                i ? CUBLASLT_MATMUL_DESC_TRANSB : CUBLASLT_MATMUL_DESC_TRANSA,
                                                &turn, sizeof turn);
    }
    for (int i = 0; !status && i < 3; i++)
        status = lay_out(&recipe->layouts[i], problem, &problem->matrices[i]);
    return status;
}

static int32_t setting_of(const cublasLtMatmulAlgo_t *algorithm, cublasLtMatmulAlgoConfigAttributes_t which) {
    int32_t value = 0;
    cublasLtMatmulAlgoConfigGetAttribute(algorithm, which, &value, sizeof value, NULL);
    return value;
}

static bool is_sound(const cublasLtMatmulAlgo_t *algorithm, const struct problem *problem) {
    const struct problem_matrix *first = problem->matrices;
    return !defects_drop_terms(setting_of(algorithm, CUBLASLT_ALGO_CONFIG_ID),
                               setting_of(algorithm, CUBLASLT_ALGO_CONFIG_SPLITK_NUM),
                               first->transposed ? first->rows : first->columns);
}

/* Takes the best of cuBLASLt's first `count` offers that has no known defect. */
static cublasStatus_t choose_among(struct blas *blas, struct recipe *recipe, const struct problem *problem,
                                   cublasLtReductionScheme_t schemes, int count) {
    const struct {
        cublasLtMatmulPreferenceAttributes_t attribute;
        uint32_t value;
    } wishes[] = {
        {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, schemes},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, (uint32_t)problem->matrices[0].alignment},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, (uint32_t)problem->matrices[1].alignment},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, (uint32_t)problem->matrices[2].alignment},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, (uint32_t)problem->matrices[2].alignment},
    };
    cublasLtMatmulPreferenceOpaque_t preference;
    cublasLtMatmulHeuristicResult_t offers[MOST_OFFERS];
    uint64_t workspace = blas->workspace_bytes;
    int found = 0;
    cublasStatus_t status = cublasLtMatmulPreferenceInit(&preference);
    if (!status)
        status = cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                      &workspace, sizeof workspace);
    for (size_t i = 0; !status && i < COUNT(wishes); i++)
        status = cublasLtMatmulPreferenceSetAttribute(&preference, wishes[i].attribute, &wishes[i].value,
                                                      sizeof wishes[i].value);
    cublasLtMatrixLayout_t layouts = recipe->layouts;
    if (!status)
        status = cublasLtMatmulAlgoGetHeuristic(blas->handle, &recipe->operation, &layouts[0], &layouts[1],
                                                &layouts[2], &layouts[2], &preference, count, offers, &found);
    for (int i = 0; !status && i < found; i++) {
        recipe->algorithm = offers[i].algo;
        if (is_sound(&recipe->algorithm, problem)) return status;
    }
    return status ? status : CUBLAS_STATUS_NOT_SUPPORTED;
}

/* The first offer is the quickest to get, and nearly always sound. Partial sums are never kept in halves. */
static cublasStatus_t choose_algorithm(struct blas *blas, struct recipe *recipe,
                                       const struct problem *problem) {
    static const struct {
        cublasLtReductionScheme_t schemes;
        int count;
    } searches[] = {{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 1},
                    {CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, MOST_OFFERS},
                    {CUBLASLT_REDUCTION_SCHEME_NONE, MOST_OFFERS}};
    cublasStatus_t status = CUBLAS_STATUS_NOT_SUPPORTED;
    for (size_t i = 0; status == CUBLAS_STATUS_NOT_SUPPORTED && i < COUNT(searches); i++)
        status = choose_among(blas, recipe, problem, searches[i].schemes, searches[i].count);
    return status;
}

static void free_recipe(struct cached *cached) {
    free(CONTAINER_OF(cached, struct recipe, cached));
}

static struct cached *find_recipe(struct blas *blas, const struct gemm *g, struct error *err);

/* Choosing takes as long as many launches, and each new algorithm is code to load. So a batch takes the
 * algorithm of the next round size, if that can serve it. */
static bool borrow_algorithm(struct blas *blas, struct recipe *recipe, struct gemm g) {
    int64_t *extent = g.batch > 1 ? &g.batch : &g.m, round = ROUND_UP(g.folded, batch_grain(g.folded));
    if (round == g.folded || *extent % g.folded) return false;
    *extent = *extent / g.folded * round;
    g.folded = round;
    struct cached *lender = find_recipe(blas, &g, &(struct error){0});
    if (!lender) return false;
    recipe->algorithm = CONTAINER_OF(lender, struct recipe, cached)->algorithm;
    cached_release(lender);
    cublasLtMatrixLayout_t layouts = recipe->layouts;
    cublasLtMatmulHeuristicResult_t fit;
    return !cublasLtMatmulAlgoCheck(blas->handle, &recipe->operation, &layouts[0], &layouts[1], &layouts[2],
                                    &layouts[2], &recipe->algorithm, &fit) &&
           fit.workspaceSize <= blas->workspace_bytes;
}

/* Retained, or NULL with an error. */
static struct cached *find_recipe(struct blas *blas, const struct gemm *g, struct error *err) {
    struct problem problem = {
        g->allow_tf32,
        g->batch,
        epilogue_of(g),
        g->folded,
        {describe(g, &g->b, g->k, g->n), describe(g, &g->a, g->m, g->k), describe(g, &g->c, g->m, g->n)}};
    struct cached *known = cache_find(&blas->recipes, &(struct text){(char *)&problem, sizeof problem});
    if (known) return known;
    struct recipe *recipe = host_alloc(sizeof *recipe);
    if (!recipe) return (void)error_no_memory(err), NULL;
    recipe->cached = (struct cached){.references = 1, .bytes = sizeof *recipe, free_recipe};
    text_append(&recipe->cached.key, &problem, sizeof problem);
    cublasStatus_t status = describe_operation(recipe, &problem);
    if (!status && !borrow_algorithm(blas, recipe, *g)) status = choose_algorithm(blas, recipe, &problem);
    if (blas_ok(status, "plan a product", err) && (!recipe->cached.key.failed || error_no_memory(err)))
        return cache_take(&blas->recipes, &recipe->cached);
    cached_release(&recipe->cached);
    return NULL;
}

bool blas_prepare(struct blas *blas, const struct routine_call *call, struct error *err) {
    struct gemm g = gemm_of_call(call);
    g.batch = LESSER(g.batch, LONGEST_BATCH);
    g.a.address = device_address((CUdeviceptr)call->inputs[0].layout.offset * dtype_size(g.dtype));
    g.b.address = device_address((CUdeviceptr)call->inputs[1].layout.offset * dtype_size(g.dtype));
    if (gemm_bias(call)) g.bias = device_address(BLAS_VECTOR_ALIGNMENT);
    struct cached *recipe = find_recipe(blas, &g, err);
    cached_release(recipe);
    return recipe != NULL;
}

static bool multiply(struct blas *blas, const struct gemm *g, void *workspace, CUstream stream,
                     struct error *err) {
    struct cached *cached = find_recipe(blas, g, err);
    if (!cached) return false;
    struct recipe *r = CONTAINER_OF(cached, struct recipe, cached);
    const struct arithmetic *arithmetic = arithmetic_of(g->dtype, g->allow_tf32);
    cublasLtMatmulDescOpaque_t operation = r->operation; /* other threads share the recipe */
    cublasStatus_t status = g->bias ? set_bias(&operation, g->bias) : CUBLAS_STATUS_SUCCESS;
    if (!status)
        status = cublasLtMatmul(blas->handle, &operation, &arithmetic->one, g->b.address, &r->layouts[0],
                                g->a.address, &r->layouts[1], &arithmetic->zero, g->c.address, &r->layouts[2],
                                g->c.address, &r->layouts[2], &r->algorithm, workspace, blas->workspace_bytes,
                                stream);
    cached_release(cached);
    return blas_ok(status, "multiply matrices", err);
}

static void swap(int64_t *a, int64_t *b) {
    int64_t held = *a;
    *a = *b;
    *b = held;
}

/* The part of one repeat's batch that starts with its `first` product. */
static struct gemm part_of(struct gemm g, int64_t repeat, int64_t first, int64_t longest) {
    struct gemm_operand *operands[] = {&g.a, &g.b, &g.c};
    for (int i = 0; i < 3; i++)
        operands[i]->address += (repeat * operands[i]->repeat_stride + first * operands[i]->batch_stride) *
                                (int64_t)dtype_size(i == 2 ? gemm_result_dtype(&g) : g.dtype);
    g.batch = LESSER(g.batch - first, longest);
    return g;
}

static int64_t longest_batch(const struct blas *blas, const struct gemm *g) {
    bool overlap = g->a.batch_stride < g->a.leading * (g->a.transposed ? g->k : g->m) ||
                   g->b.batch_stride < g->b.leading * (g->b.transposed ? g->n : g->k);
    return overlap && blas->defects.shared_operands ? 1 : LONGEST_BATCH;
}

bool blas_launch(struct blas *blas, struct gemm g, void *workspace, CUstream stream, struct error *err) {
    if (g.repeats > g.batch) { /* each repeat is a launch, so the shorter axis plays that part */
        swap(&g.repeats, &g.batch);
        swap(&g.a.repeat_stride, &g.a.batch_stride);
        swap(&g.b.repeat_stride, &g.b.batch_stride);
        swap(&g.c.repeat_stride, &g.c.batch_stride);
    }
    int64_t longest = longest_batch(blas, &g);
    for (int64_t repeat = 0; repeat < g.repeats; repeat++) {
        for (int64_t first = 0; first < g.batch; first += longest) {
            struct gemm part = part_of(g, repeat, first, longest);
            if (!multiply(blas, &part, workspace, stream, err)) return false;
        }
    }
    return true;
}
