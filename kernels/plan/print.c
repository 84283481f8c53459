#include "kernels/plan/print.h"

#include "kernels/graph/print.h"

#include <inttypes.h>

static const char *const region_names[] = {
    [REGION_IN] = "input",        [REGION_FAULTS] = "faults",   [REGION_OUT] = "output",
    [REGION_SCRATCH] = "scratch", [REGION_OPERAND] = "operand", [REGION_KEPT] = "kept"};

static const char *const code_names[] = {
    [DO_CONSTANT] = "constant", [DO_POSITION] = "position", [DO_LOAD] = "load",   [DO_GATHER] = "gather",
    [DO_SEARCH] = "search",     [DO_CAST] = "cast",         [DO_ROUND] = "round", [DO_CHECK] = "check",
    [DO_SPREAD] = "spread",     [DO_REDUCE] = "reduce",     [DO_TOP] = "top",     [DO_SCAN] = "scan",
    [DO_STORE] = "store"};

static const char *const form_names[] = {[FORM_RESIDENT] = "on chip",
                                         [FORM_ROWS] = "in one pass",
                                         [FORM_COLUMNS] = "by columns",
                                         [FORM_TOP] = "ranked"};

static void print_ops(struct text *out, const struct step *step) {
    for (int i = 0; i < step->source_count; i++) {
        int first = 0;
        while (step->sources[first].op != step->sources[i].op) first++;
        if (first == i) text_printf(out, i ? ", %s" : "%s", step->sources[i].op);
    }
}

void step_summarise(struct text *out, const struct step *step) {
    const struct kernel *kernel = &step->kernel;
    if (step->implementation) {
        routine_summarise(out, &step->call);
        return;
    }
    print_ops(out, step);
    if (kernel->form == FORM_MAP)
        text_printf(out, ": %" PRId64 " element%s", kernel->rows, kernel->rows == 1 ? "" : "s");
    else
        text_printf(out, ": %" PRId64 " row%s of %" PRId64 ", %s", kernel->rows, kernel->rows == 1 ? "" : "s",
                    kernel->extent, form_names[kernel->form]);
}

static void print_buffer(struct text *out, const struct buffer *buffer, int index) {
    text_printf(out, buffer->region < REGION_OPERAND ? "b%d = %s at %zu" : "b%d = %s #%zu", index,
                region_names[buffer->region], buffer->offset);
    text_printf(out, ", %zu bytes%s", buffer->bytes, buffer->per_request ? " per request" : "");
    if (buffer->region == REGION_SCRATCH)
        text_printf(out, ", steps %d to %d", buffer->first_step, buffer->last_step);
    text_put(out, "\n");
}

static void print_instruction(struct text *out, const struct kernel *kernel, int index) {
    const struct instruction *instruction = &kernel->instructions[index];
    const struct access *access = instruction->access < 0 ? NULL : &kernel->accesses[instruction->access];
    const char *formula = formula_table[instruction->formula].name;
    text_printf(out, "    v%d = %s", index,
                instruction->code == DO_MAP ? formula : code_names[instruction->code]);
    if (instruction->code == DO_REDUCE) text_printf(out, " %s", formula);
    if (instruction->code == DO_CONSTANT)
        constant_print(out, dtype_widened(instruction->dtype), &instruction->bits);
    for (int i = 0; i < FORMULA_ARITY && instruction->arg[i] >= 0; i++)
        text_printf(out, " v%d", instruction->arg[i]);
    if (access && access->buffer >= 0) text_printf(out, " b%d", access->buffer);
    if (access) layout_print(out, access->offset, access->stride, kernel->rank);
    text_printf(out, " : %s%s\n", dtype_name(instruction->dtype),
                kernel->form == FORM_MAP || instruction->full ? "" : " per row");
}

static void print_arguments(struct text *out, const char *verb, const struct argument *arguments, int count) {
    for (const struct argument *argument = arguments; argument < arguments + count; argument++) {
        if (argument->buffer < 0) continue;
        text_printf(out, "    %s b%d", verb, argument->buffer);
        layout_print(out, argument->layout.offset, argument->layout.stride, argument->type.shape.rank);
        text_put(out, " : ");
        tensor_type_print(out, &argument->type);
        text_put(out, "\n");
    }
}

static void print_step(struct text *out, const struct step *step, int index) {
    text_printf(out, "step %d = %s ", index, step_kind(step));
    step_summarise(out, step);
    text_put(out, "\n");
    if (step->implementation) {
        print_arguments(out, "read", step->call.inputs, step->call.input_count);
        print_arguments(out, "write", step->call.outputs, step->call.output_count);
        if (step->workspace >= 0) text_printf(out, "    work in b%d\n", step->workspace);
    }
    for (int i = 0; !step->implementation && i < step->kernel.instruction_count; i++)
        print_instruction(out, &step->kernel, i);
}

void plan_print(struct text *out, const struct plan *plan) {
    for (int i = 0; i < plan->buffers.count; i++) print_buffer(out, &plan->buffers.items[i], i);
    for (int i = 0; i < plan->steps.count; i++) print_step(out, &plan->steps.items[i], i);
}
