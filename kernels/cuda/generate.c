/* The source defines a template's constants, its formulas and, as macros, its instructions; then includes it.
 * Instruction n leaves its value in the array vn, for the fragment `row` or `each`. */
#include "kernels/cuda/generate.h"

#include "kernels/cuda/arguments.h"

#include <inttypes.h>
#include <string.h>

enum {
    EARLY_LOADS = 4,        /* issued before any formula, so that they wait for memory together */
    MOST_INLINED = 64,      /* a formula's cost times its copies */
    MOST_ALL_INLINED = 512, /* the same for a whole kernel, past which compiling takes seconds */
};

enum pass { PASS_ALL, PASS_BEFORE, PASS_LOOP, PASS_AFTER };

static const char *const template_files[TEMPLATE_COUNT] = {"map", "tiled", "resident", "streamed", "top"};

static const char *const stored_types[DT_COUNT] = {
    [DT_BOOL] = "uint8_t", [DT_I8] = "int8_t",    [DT_I16] = "int16_t",   [DT_I32] = "int32_t",
    [DT_I64] = "int64_t",  [DT_U8] = "uint8_t",   [DT_U16] = "uint16_t",  [DT_U32] = "uint32_t",
    [DT_U64] = "uint64_t", [DT_F16] = "Float16",  [DT_BF16] = "BFloat16", [DT_F32] = "float",
    [DT_F64] = "double",   [DT_C64] = "Complexf", [DT_C128] = "Complex",
};

struct generator {
    struct text *out;
    const struct kernel *kernel;
    const struct geometry *geometry;
    int round; /* of passing over the reduced elements */
};

static const char *value_type(enum dtype dtype) {
    return dtype == DT_BOOL ? "bool" : stored_types[dtype_widened(dtype)];
}

static const char *fragment_of(const struct instruction *instruction) {
    return instruction->full ? "each" : "row";
}

/* The function of templates/brief.cuh that stands for a formula, or NULL. */
static const char *brief_function(const struct instruction *instruction) {
    static const char *const names[F_COUNT] = {[F_SIGMOID] = "brief_sigmoid",
                                               [F_SILU] = "brief_silu",
                                               [F_GELU] = "brief_gelu",
                                               [F_GELU_TANH] = "brief_gelu_tanh"};
    return dtype_widened(instruction->dtype) != instruction->dtype ? names[instruction->formula] : NULL;
}

static bool has_formula(const struct instruction *instruction) {
    return instruction->code == DO_MAP || instruction->code == DO_REDUCE;
}

/* How many constants the instructions before this one have. */
static int constants_before(const struct kernel *kernel, int index) {
    int count = 0;
    for (int i = 0; i < index; i++) count += instruction_has_constant(&kernel->instructions[i]);
    return count;
}

static void put_function_name(const struct generator *g, const struct instruction *instruction) {
    text_printf(g->out, "%s_%s", dtype_name(instruction_operand_dtype(g->kernel, instruction)),
                formula_table[instruction->formula].name);
}

/* Writes R(exp) as exp or expf. */
static void put_formula(struct text *out, const char *formula, enum dtype dtype) {
    for (const char *call; (call = strstr(formula, "R(")); formula = strchr(call, ')') + 1)
        text_printf(out, "%.*s%.*s%s", (int)(call - formula), formula, (int)strcspn(call + 2, ")"), call + 2,
                    dtype == DT_F32 ? "f" : "");
    text_put(out, formula);
}

static void define_function(const struct generator *g, const struct instruction *instruction) {
    const struct formula_info *info = &formula_table[instruction->formula];
    enum dtype dtype = instruction_operand_dtype(g->kernel, instruction);
    const char *type = value_type(dtype);
    int copies = g->geometry->items * g->geometry->width * geometry_repeats(g->geometry);
    int cost = formula_cost(instruction->formula, dtype);
    bool bulky = cost * copies > MOST_INLINED || g->geometry->weight * copies > MOST_ALL_INLINED;
    text_printf(g->out, "%s %s ", bulky && cost > 2 ? "OUT_OF_LINE" : "SHARED",
                value_type(instruction->dtype));
    put_function_name(g, instruction);
    text_printf(g->out, "(%s a, %s b, %s c) { typedef %s T; return ",
                info->typing == TYPING_SELECT ? "bool" : type, type, type, value_type(dtype_part(dtype)));
    put_formula(g->out,
                dtype_is_complex(dtype) ? complex_formula_table[instruction->formula].text
                : dtype_is_float(dtype) ? info->float_text
                                        : info->integer_text,
                dtype_part(dtype));
    text_put(g->out, "; }\n");
}

static void define_functions(const struct generator *g) {
    bool defined[F_COUNT][DT_COUNT] = {0};
    for (int i = 0; i < g->kernel->instruction_count; i++) {
        const struct instruction *instruction = &g->kernel->instructions[i];
        if (!has_formula(instruction) || brief_function(instruction)) continue;
        bool *done = &defined[instruction->formula][instruction_operand_dtype(g->kernel, instruction)];
        if (!*done) define_function(g, instruction);
        *done = true;
    }
}

/* See offset() in templates/fragment.cuh. */
static uint64_t stride_digits(const struct kernel *kernel, const struct instruction *instruction) {
    const int64_t *stride = kernel->accesses[instruction->access].stride;
    int alike = kernel_is_small(kernel) ? instruction->access : 0; /* small ones share fewer kernels so */
    while (memcmp(kernel->accesses[alike].stride, stride, (size_t)kernel->rank * sizeof *stride) != 0)
        alike++;
    uint64_t digits = (uint64_t)(instruction->access - alike);
    for (int axis = 0; axis < kernel->rank; axis++) digits = digits << 4 | LESSER((uint64_t)stride[axis], 2);
    return digits;
}

static void put_cast(const struct generator *g, const struct instruction *cast) {
    int from = cast->arg[0];
    if (dtype_widened(cast->dtype) != cast->dtype)
        text_printf(g->out, "float_round_odd((double)v%d[i])", from);
    else if (dtype_is_float(g->kernel->instructions[from].dtype) && !dtype_is_inexact(cast->dtype) &&
             cast->dtype != DT_BOOL)
        text_printf(g->out, "saturate<%s>(v%d[i])", value_type(cast->dtype), from);
    else if (cast->dtype == DT_F32 && dtype_size(g->kernel->instructions[from].dtype) <= 2 &&
             !dtype_is_float(g->kernel->instructions[from].dtype))
        text_printf(g->out, "short_to_float(v%d[i])", from);
    else
        text_printf(g->out, "v%d[i]", from);
}

/* The value for element i of an instruction that works element by element. */
static void put_expression(const struct generator *g, int index) {
    const struct instruction *instruction = &g->kernel->instructions[index];
    const int *arg = instruction->arg;
    const char *stored = stored_types[instruction->dtype];
    switch (instruction->code) {
    case DO_CONSTANT:
        text_printf(g->out, "from_bits<%s>(args.constant[%d])", value_type(instruction->dtype),
                    constants_before(g->kernel, index));
        return;
    case DO_MAP:
        if (brief_function(instruction)) {
            text_printf(g->out, "%s(v%d[i])", brief_function(instruction), arg[0]);
            return;
        }
        put_function_name(g, instruction);
        for (int i = 0; i < FORMULA_ARITY; i++)
            text_printf(g->out, arg[i] < 0 ? "%s0" : "%sv%d[i]", i ? ", " : "(", arg[i]);
        text_put(g->out, ")");
        return;
    case DO_CAST: put_cast(g, instruction); return;
    case DO_ROUND: text_printf(g->out, "%s(v%d[i])", stored, arg[0]); return;
    case DO_POSITION: text_put(g->out, "position<"); break;
    case DO_SEARCH: text_put(g->out, "search<"); break;
    default: text_put(g->out, "check<"); break;
    }
    text_printf(g->out, "0x%" PRIx64 ">(%s, i, args.access[%d]", stride_digits(g->kernel, instruction),
                fragment_of(instruction), instruction->access);
    for (int i = 0; arg[i] >= 0; i++) text_printf(g->out, ", v%d[i]", arg[i]);
    if (instruction->code == DO_CHECK)
        text_printf(g->out, ", args.constant[%d]", constants_before(g->kernel, index));
    text_put(g->out, ")");
}

/* All are loaded where the first is, or stored where the last is. */
static void put_strands(const struct generator *g, int index) {
    const struct instruction *instructions = g->kernel->instructions, *own = &instructions[index];
    struct strands strands = geometry_strands(g->geometry, g->kernel, own);
    const struct instruction *first = &instructions[strands.instructions[0]];
    bool loads = own->code == DO_LOAD;
    for (int i = 0; i < strands.count; i++)
        if (loads ? strands.instructions[i] < index : strands.instructions[i] > index) return;
    for (int i = 0; loads && i < strands.count; i++)
        text_printf(g->out, "DECLARE(%s, v%d, %s) ", value_type(own->dtype), strands.instructions[i],
                    fragment_of(own));
    text_printf(g->out, "%s_strands<%s, 0x%" PRIx64 ", %d>(", loads ? "load" : "store",
                stored_types[own->dtype], stride_digits(g->kernel, first), strands.packed);
    for (int i = 0; i < strands.count; i++)
        text_printf(g->out, "%sv%d", i ? ", " : "{",
                    loads ? strands.instructions[i] : instructions[strands.instructions[i]].arg[0]);
    text_printf(g->out, "}, %s, args.access[%d]);", fragment_of(own), first->access);
}

static void put_transfer(const struct generator *g, int index) {
    const struct instruction *instruction = &g->kernel->instructions[index];
    bool loads = instruction->code != DO_STORE, turns = geometry_turns(g->geometry, g->kernel, instruction);
    enum packing packing = geometry_packing(g->geometry, g->kernel, instruction);
    if (packing == PACKING_STRANDS) {
        put_strands(g, index);
        return;
    }
    const char *verb = loads                                                       ? "load"
                       : geometry_stores_rows(g->geometry, g->kernel, instruction) ? "store_rows"
                                                                                   : "store";
    if (loads)
        text_printf(g->out, "DECLARE(%s, v%d, %s) ", value_type(instruction->dtype), index,
                    fragment_of(instruction));
    text_printf(g->out, "%s<%s, 0x%" PRIx64 ", %d, %d>(v%d, %s, args.access[%d]", verb,
                stored_types[instruction->dtype], stride_digits(g->kernel, instruction),
                packing == PACKING_NONE ? 1 : g->geometry->width,
                packing == PACKING_WOVEN ? g->geometry->repeats[INNER].count : 1,
                loads ? index : instruction->arg[0], turns ? "turned" : fragment_of(instruction),
                instruction->access);
    if (instruction->code == DO_GATHER) text_printf(g->out, ", v%d", instruction->arg[0]);
    text_put(g->out, loads ? ");" : ", chunk);");
    if (turns) text_printf(g->out, " turn(v%d);", index);
}

static void put_combiner(const struct generator *g, const struct instruction *reduction) {
    if (reduction->dtype == DT_F32 && (reduction->formula == F_MAXIMUM || reduction->formula == F_MINIMUM))
        text_put(g->out, reduction->formula == F_MAXIMUM ? "greater_or_nan" : "lesser_or_nan");
    else
        put_function_name(g, reduction);
}

/* A reduction has a part in every pass. */
static void put_reduction(const struct generator *g, int index, enum pass pass) {
    static const char *const identities[F_COUNT] = {[F_ADD] = "-(%s)0",
                                                    [F_MULTIPLY] = "(%s)1",
                                                    [F_MAXIMUM] = "least<%s>()",
                                                    [F_MINIMUM] = "greatest<%s>()"};
    const struct instruction *reduction = &g->kernel->instructions[index];
    const char *type = value_type(reduction->dtype);
    if (pass == PASS_ALL || pass == PASS_BEFORE) {
        text_printf(g->out, " \\\n    COMPUTE(%s, v%d, row, ", type, index);
        text_printf(g->out, identities[reduction->formula], type);
        text_put(g->out, ")");
    }
    if (pass == PASS_ALL || pass == PASS_LOOP) {
        text_put(g->out, " \\\n    accumulate<");
        put_combiner(g, reduction);
        text_printf(g->out, ">(v%d, each, v%d);", index, reduction->arg[0]);
    }
    if (pass == PASS_ALL || pass == PASS_AFTER) {
        text_put(g->out, " \\\n    reduce_lanes<");
        put_combiner(g, reduction);
        text_printf(g->out, ">(v%d);", index);
    }
}

/* Each round that scans starts its sums again. */
static void put_scan(const struct generator *g, int index, enum pass pass) {
    const struct instruction *scan = &g->kernel->instructions[index];
    const char *sum = dtype_is_float(scan->dtype) ? "double" : "uint64_t";
    if (pass == PASS_ALL || pass == PASS_BEFORE)
        text_printf(g->out, " \\\n    COMPUTE(%s, sums%d_%d, row, -(%s)0)", sum, index, g->round, sum);
    if (pass == PASS_ALL || pass == PASS_LOOP)
        text_printf(g->out, " \\\n    DECLARE(%s, v%d, each) scan(v%d, sums%d_%d, v%d);",
                    value_type(scan->dtype), index, index, index, g->round, scan->arg[0]);
}

static void put_top(const struct generator *g, const struct instruction *top, enum pass pass) {
    if (pass == PASS_LOOP)
        text_printf(g->out, " \\\n    rank_keys(ranking, each, v%d, first - share.first);", top->arg[0]);
    if (pass == PASS_AFTER)
        text_printf(g->out, " \\\n    store_ranking<0x%" PRIx64 ">(ranking, share, args.access[%d]);",
                    stride_digits(g->kernel, top), top->access);
}

static bool divides_alike(const struct generator *g, const struct instruction *map) {
    return map->code == DO_MAP && map->formula == F_DIVIDE && dtype_widened(map->dtype) == DT_F32 &&
           (map->full || g->kernel->form == FORM_MAP) && !kernel_is_small(g->kernel) &&
           geometry_shares(g->geometry, g->kernel, map->arg[1]);
}

/* A later round computes elements again. The compiler drops those that it does not need. */
static bool is_in_pass(const struct generator *g, int index, enum pass pass) {
    const struct instruction *instruction = &g->kernel->instructions[index];
    int depth = instruction->depth;
    if (instruction->full)
        return pass == PASS_LOOP && (instruction->code == DO_STORE ? depth == g->round : depth <= g->round);
    return pass == PASS_BEFORE
               ? depth == g->round
               : pass == PASS_AFTER && g->round + 1 == kernel_rounds(g->kernel) && depth > g->round;
}

static void put_instruction(const struct generator *g, int index, enum pass pass) {
    const struct instruction *instruction = &g->kernel->instructions[index];
    const char *type = value_type(instruction->dtype);
    if (instruction->code == DO_REDUCE) {
        if (pass == PASS_ALL || instruction->depth == g->round + 1) put_reduction(g, index, pass);
    } else if (instruction->code == DO_SCAN) {
        if (pass == PASS_ALL || instruction->depth <= g->round) put_scan(g, index, pass);
    } else if (instruction->code == DO_TOP) {
        put_top(g, instruction, pass);
    } else if (pass == PASS_ALL || is_in_pass(g, index, pass)) {
        text_put(g->out, " \\\n    ");
        if (instruction_moves(instruction)) {
            put_transfer(g, index);
        } else if (divides_alike(g, instruction)) {
            text_printf(g->out, "DECLARE(float, v%d, %s) divide_alike(v%d, v%d, v%d);", index,
                        fragment_of(instruction), index, instruction->arg[0], instruction->arg[1]);
        } else if (instruction->code == DO_SPREAD) {
            text_printf(g->out, "SPREAD(%s, v%d, v%d)", type, index, instruction->arg[0]);
        } else {
            text_printf(g->out, "COMPUTE(%s, v%d, %s, ", type, index, fragment_of(instruction));
            put_expression(g, index);
            text_put(g->out, ")");
        }
    }
}

static void put_pass(const struct generator *g, const char *opening, enum pass pass) {
    const struct kernel *kernel = g->kernel;
    int hoisted_before = 0;
    text_put(g->out, opening);
    for (int loads = 0; hoisted_before < kernel->instruction_count && loads < EARLY_LOADS; hoisted_before++) {
        if (!instruction_streams(kernel, &kernel->instructions[hoisted_before])) continue;
        put_instruction(g, hoisted_before, pass);
        loads++;
    }
    for (int i = 0; i < kernel->instruction_count; i++)
        if (i >= hoisted_before || !instruction_streams(kernel, &kernel->instructions[i]))
            put_instruction(g, i, pass);
}

static void define_instructions(struct generator *g) {
    if (g->geometry->template == TEMPLATE_TOP) {
        put_pass(g, "#define BEFORE_LOOP", PASS_BEFORE);
        put_pass(g, "\n#define IN_LOOP", PASS_LOOP);
        put_pass(g, "\n#define AFTER_LOOP", PASS_AFTER);
    } else if (g->geometry->template == TEMPLATE_STREAMED) {
        for (; g->round < kernel_rounds(g->kernel); g->round++) {
            put_pass(g, g->round ? "" : "#define INSTRUCTIONS", PASS_BEFORE);
            bool goes_back = g->round % 2 && !kernel_scans(g->kernel);
            put_pass(g, goes_back ? " \\\n    EACH_STRETCH_BACK {" : " \\\n    EACH_STRETCH {", PASS_LOOP);
            put_pass(g, " }", PASS_AFTER);
        }
    } else {
        put_pass(g, "#define INSTRUCTIONS", PASS_ALL);
    }
    text_put(g->out, "\n");
}

static void define_constants(const struct generator *g) {
    const struct kernel *kernel = g->kernel;
    const struct geometry *geometry = g->geometry;
    text_printf(g->out, "typedef %s Index;\n", kernel->wide ? "int64_t" : "int32_t");
    text_printf(g->out, "constexpr int RANK = %d, ROW_RANK = %d, ACCESSES = %d, CONSTANTS = %d;\n",
                kernel->rank, kernel->row_rank, kernel->access_count,
                GREATER(constants_before(kernel, kernel->instruction_count), 1));
    text_printf(
        g->out,
        "constexpr int THREADS = %d, LANES = %d, ITEMS = %d, WIDTH = %d, VECTOR_AXIS = %d, TILE_AXIS = %d;\n",
        geometry->threads, geometry->lanes, geometry->items, geometry->width, geometry->vector_axis,
        geometry->tile_axis);
    text_printf(g->out,
                "constexpr int OUTER_AXIS = %d, OUTER_REPEATS = %d, INNER_AXIS = %d, INNER_REPEATS = %d;\n",
                geometry->repeats[OUTER].axis, geometry->repeats[OUTER].count, geometry->repeats[INNER].axis,
                geometry->repeats[INNER].count);
    text_printf(g->out, "constexpr int STAGED_BYTES = %d, SCANS = %d;\n",
                geometry_staged_bytes(geometry, kernel), kernel_scans(kernel));
    if (geometry->template != TEMPLATE_TOP) return;
    const struct instruction *top = &kernel->instructions[kernel->instruction_count - 1];
    text_printf(g->out, "typedef %s Key;\n", value_type(kernel->instructions[top->arg[0]].dtype));
}

static bool has_complex(const struct kernel *kernel) {
    EACH_INSTRUCTION (instruction, kernel)
        if (dtype_is_complex(instruction->dtype)) return true;
    return false;
}

static bool has_special(const struct kernel *kernel) {
    EACH_INSTRUCTION (instruction, kernel)
        if (has_formula(instruction) && formula_is_special(instruction->formula)) return true;
    return false;
}

void generate_source(struct text *source, const struct kernel *kernel, const struct geometry *geometry) {
    struct generator g = {source, kernel, geometry};
    if (has_complex(kernel)) text_put(source, "#define HAS_COMPLEX\n");
    if (has_special(kernel)) text_put(source, "#define HAS_SPECIAL\n");
    text_put(source, "#include \"kernels/cuda/templates/prelude.cuh\"\n");
    define_constants(&g);
    define_functions(&g);
    define_instructions(&g);
    text_printf(source, "#include \"kernels/cuda/templates/%s.cuh\"\n", template_files[geometry->template]);
}
