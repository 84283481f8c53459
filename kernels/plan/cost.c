#include "kernels/plan/cost.h"

#include <math.h>

double instruction_elements(const struct kernel *kernel, const struct instruction *instruction) {
    const struct access *access = &kernel->accesses[instruction->access];
    double elements = 1;
    for (int axis = 0; axis < (instruction->full ? kernel->rank : kernel->row_rank); axis++)
        if (access->stride[axis] || instruction->code == DO_GATHER) elements *= (double)kernel->dim[axis];
    return elements;
}

/* In the units of a formula's cost, and about a third of the worst that was measured on a CPU. The causes are
 * series and reflections, long reductions of an argument, and lanes that leave the vector library's fast
 * path. */
static const struct {
    short float32, float64, integer;
} slow_costs[F_COUNT] = {
    [F_ZETA] = {4000, 4000}, [F_POLYGAMMA] = {800, 800},  [F_DIGAMMA] = {50, 50},
    [F_LGAMMA] = {35, 35},   [F_REMAINDER] = {300, 1100}, [F_FLOOR_DIVIDE] = {300, 1100},
    [F_POW] = {25, 30, 50},  [F_SIN] = {10, 60},          [F_COS] = {10, 60},
    [F_TAN] = {10, 16},      [F_ASIN] = {10, 16},         [F_ACOS] = {10, 16},
    [F_ATAN2] = {25, 30},    [F_HYPOT] = {8, 20},         [F_SINH] = {10, 14},
    [F_COSH] = {10, 14},     [F_EXP] = {6, 25},           [F_LOG] = {10, 20},
    [F_LOG1P] = {8, 14},     [F_LOG2] = {12, 14},         [F_LOG10] = {14, 18},
    [F_ERFC] = {25, 25},     [F_GELU] = {10, 10},
};

enum { SLOW_ZETA_ABOVE_ONE = 400 };
enum { LEAST_BRANCHING_COST = 8, SCALAR_SLOWDOWN = 6 }; /* of complex formulas, which then do not vectorise */

/* NaN unless the plan fixes it. */
static double constant_operand(const struct kernel *kernel, const struct instruction *map) {
    const struct instruction *operand = &kernel->instructions[map->arg[0]];
    while (operand->code == DO_SPREAD) operand = &kernel->instructions[operand->arg[0]];
    return operand->code == DO_CONSTANT ? number_load(dtype_widened(operand->dtype), &operand->bits).real
                                        : NAN;
}

static double map_cost(const struct kernel *kernel, const struct instruction *map, enum outlook outlook) {
    enum dtype dtype = instruction_operand_dtype(kernel, map);
    int usual = formula_cost(map->formula, dtype);
    if (dtype_is_complex(dtype)) return usual * (usual >= LEAST_BRANCHING_COST ? SCALAR_SLOWDOWN : 2);
    int slow = dtype == DT_F32   ? slow_costs[map->formula].float32
               : dtype == DT_F64 ? slow_costs[map->formula].float64
                                 : slow_costs[map->formula].integer;
    if (map->formula == F_ZETA && constant_operand(kernel, map) < 1) usual = slow;
    if (map->formula == F_ZETA && constant_operand(kernel, map) > 1) slow = SLOW_ZETA_ABOVE_ONE;
    return outlook == ON_SLOW_VALUES ? GREATER(usual, slow) : usual;
}

static double executions(const struct kernel *kernel, const struct instruction *instruction) {
    return (double)(kernel->rows * (instruction_in_loop(instruction) ? kernel->extent : 1));
}

static double kernel_operations(const struct kernel *kernel, enum outlook outlook) {
    double operations = 0;
    for (int i = 0; i < kernel->instruction_count; i++) {
        const struct instruction *instruction = &kernel->instructions[i];
        enum instruction_code code = instruction->code;
        double each = code == DO_MAP                             ? map_cost(kernel, instruction, outlook)
                      : code == DO_SPREAD || code == DO_CONSTANT ? 0
                                                                 : 0.5;
        if (code == DO_SEARCH) each = 2 * log2((double)kernel->accesses[instruction->access].step + 1);
        operations += each * executions(kernel, instruction);
    }
    return operations;
}

struct work step_work(const struct step *step) {
    if (step->implementation) return step->call.routine->cost(&step->call);
    const struct kernel *kernel = &step->kernel;
    struct work work = {0};
    for (int i = 0; i < kernel->instruction_count; i++) {
        const struct instruction *instruction = &kernel->instructions[i];
        enum instruction_code code = instruction->code;
        if (code == DO_LOAD || code == DO_GATHER || code == DO_STORE)
            work.bytes += instruction_elements(kernel, instruction) * (double)dtype_size(instruction->dtype);
        if (code == DO_MAP || code == DO_REDUCE || code == DO_SCAN || code == DO_TOP)
            work.flops += executions(kernel, instruction);
    }
    return work;
}

struct cost step_cost(const struct step *step, const struct speed *speed, enum outlook outlook) {
    struct work work = step_work(step);
    double fixed = 1 / speed->launches + work.shared_bytes / speed->bytes, each = work.bytes / speed->bytes;
    if (!step->implementation)
        each = fmax(each, kernel_operations(&step->kernel, outlook) / speed->operations);
    else if (step->implementation->seconds)
        each += step->implementation->seconds(&step->call, speed);
    else if (work.flops > 0)
        each += work.flops / speed->flops[dtype_part(step->call.inputs->type.dtype)];
    return step->per_request ? (struct cost){fixed, each} : (struct cost){fixed + each, 0};
}
