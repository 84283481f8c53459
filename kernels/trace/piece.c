/* One piece of a program, from its start or a checkpoint to its results. */
#include "kernels/trace/machine.h"

#include <stdio.h>
#include <string.h>

struct value outputs_read(struct machine *m, const struct symbol *symbol) {
    struct value value = variables_find(m, symbol);
    if (!value.kind) variables_refuse(m, symbol->name);
    return value;
}

static const char *output_name(struct trace *t, const struct op *op, int index) {
    if (!op->row.is_numbered) return op->outputs[index];
    char name[24];
    return attempt_string(&t->graph.attempt, name,
                          (size_t)snprintf(name, sizeof name, NUMBERED_PREFIX "%d", index));
}

struct outputs outputs_of_closing(struct machine *m, const struct unit *unit) {
    struct trace *t = m->t;
    struct value last = m->last;
    const struct op *op = unit->closes_with_expression && last.kind == VALUE_LIST ? last.list->from : NULL;
    bool has_value = unit->closes_with_expression && (unit->is_plain || last.kind != VALUE_NONE);
    int most = op ? last.list->count : has_value ? 1 : unit->closing.count;
    struct outputs outputs = {TRACE_ARRAY(t, most, struct value), TRACE_ARRAY(t, most, const char *)};
    for (int i = 0; i < most; i++) {
        const char *name = op ? output_name(t, op, i) : has_value ? "result" : unit->closing.items[i]->name;
        const struct symbol *symbol = syntax_find_in(m->syntax, unit->scope, name, strlen(name));
        struct value value = op ? last.list->items[i] : has_value ? last : m->variables[symbol->index];
        if (symbol) m->variables[symbol->index] = value;
        outputs.names[outputs.count] = name;
        outputs.values[outputs.count] = value;
        outputs.count += value.kind >= VALUE_SCALAR || has_value || (value.kind && unit->is_plain);
    }
    return outputs;
}

static bool is_tuple_of_tensors(struct value value) {
    for (int i = 0; value.kind == VALUE_LIST && value.list->is_tuple && i < value.list->count; i++)
        if (value.list->items[i].kind == VALUE_TENSOR) return true;
    return false;
}

/* `listed` has a place for each symbol: its result's number plus one, or 0. */
static struct traced_result *add_result(struct trace *t, int *listed, const char *name, struct value value) {
    const struct symbol *symbol = syntax_find(&t->request->program->syntax, name);
    if (symbol && listed[symbol->index]) return &t->results.items[listed[symbol->index] - 1];
    if (is_tuple_of_tensors(value))
        trace_fail(t, ERR_ARGUMENT, "'%s' would hold several tensors; give each a name, as in a, b = ...",
                   name);
    int index = TRACE_PUSH(t, t->results, result_begin(t, name, value));
    if (symbol) listed[symbol->index] = index + 1;
    return &t->results.items[index];
}

static void add_store(struct trace *t, int *listed, const char *name, struct value value, int store) {
    if (value.uncounted) trace_await_counts(t);
    struct traced_result *result = add_result(t, listed, name, value);
    if (result->kept >= 0) return;
    result->kept = t->kept_count++;
    result->store = store;
}

/* Every variable under a stored prefix that the run has assigned. */
static void add_assigned(struct machine *m, int *listed, const char *name, struct value value) {
    int store = value.kind >= VALUE_SCALAR ? program_store_pattern(m->t->request->program, name) : -1;
    if (store >= 0) add_store(m->t, listed, name, value, store);
}

static void list_results(struct machine *m) {
    struct trace *t = m->t;
    const struct program *program = t->request->program;
    const struct syntax *syntax = m->syntax;
    struct outputs closing = outputs_of_closing(m, syntax->units.items);
    int *listed = TRACE_ARRAY(t, syntax->symbols.count, int);
    t->graph.attempt.at = (struct location){0};
    for (int i = 0; i < program->stores.count; i++) {
        const struct symbol *symbol = program->stores.items[i];
        if (symbol) add_store(t, listed, symbol->name, outputs_read(m, symbol), i);
    }
    for (int i = 0; program->patterns.count && i < syntax->symbols.count; i++)
        if (!syntax->symbols.items[i]->scope)
            add_assigned(m, listed, syntax->symbols.items[i]->name, m->variables[i]);
    for (int i = 0; program->patterns.count && i < m->members.count; i++)
        add_assigned(m, listed, m->members.items[i]->name, m->members.items[i]->value);
    for (int i = 0; i < program->outputs.count; i++) {
        const struct symbol *symbol = program->outputs.items[i];
        result_show(t, add_result(t, listed, symbol->name, outputs_read(m, symbol)));
    }
    t->graph.attempt.at = syntax->units.items->closing_at;
    for (int i = 0; program->default_outputs && i < closing.count; i++) {
        struct traced_result *result = add_result(t, listed, closing.names[i], closing.values[i]);
        if (result->kept < 0) result_show(t, result);
    }
}

static void prepare(struct trace *t) {
    const struct program *program = t->request->program;
    int count = t->next_answer = t->operand_count = trace_operand_count(t->request);
    t->operands = TRACE_ARRAY(t, count, struct value);
    t->pinned = TRACE_ARRAY(t, count, struct pin);
    t->capacities = TRACE_ARRAY(t, count, struct shape);
    t->readings = TRACE_ARRAY(t, count, struct reading_node *);
    t->appends = TRACE_ARRAY(t, count, const struct append *);
    t->marks = TRACE_ARRAY(t, count, unsigned char);
    t->has_grad = program->last_grad >= 0;
    TRACE_PUSH(t, t->stack, (struct value){0}); /* so that the stack has an address */
    if (t->latitude) return;
    t->latitude = TRACE_ARRAY(t, 1, struct latitude);
    *t->latitude = (struct latitude){GRAIN_EXACT, TRACE_ARRAY(t, count, struct treatment)};
    for (int i = 0; i < count; i++) t->latitude->operands[i].is_copied = true;
}

static void trace_piece(void *context) {
    struct machine *m = context;
    struct trace *t = m->t;
    prepare(t);
    *m = machine_for(t, &t->request->program->syntax);
    m->is_program = true;
    if (t->request->checkpoint) checkpoint_restore(m);
    machine_run(m);
    list_results(m);
    trace_find_patches(t);
    results_note_rewritten(t);
    results_keep(t);
    appends_finish(t);
    scalars_finish(t);
}

static void tell_of_calls(const struct machine *m, struct error *err) {
    size_t length = strlen(err->message);
    char inner[32] = "";
    if (m->syntax->scopes.items[machine_term(m)->scope]->unit)
        snprintf(inner, sizeof inner, "; at line %d", machine_term(m)->at.line);
    struct location at = err->at;
    char message[sizeof err->message];
    memcpy(message, err->message, length + 1);
    error_format(err, err->code, "%s%s%s", message, inner, m->t->graph.calls + (*inner != '\0'));
    err->at = at;
}

bool trace_loosely(struct trace *t, const struct trace_request *request, struct latitude *latitude,
                   const struct target *target, struct arena *arena, struct error *err) {
    *t = (struct trace){
        .graph.attempt = {.arena = arena, .err = err, .meter = request->meter}, .request = request, latitude};
    struct machine m = {t};
    t->default_float = request->program->default_float;
    t->graph.target = target;
    t->graph.define = trace_routine_definition;
    t->batchable = (!request->program->stores.count || request->batches_stores || request->checkpoint) &&
                   !request->resolved.has_masks;
    bool ok = attempt_run(&t->graph.attempt, trace_piece, &m) || t->cut.is_made;
    if (ok) err->code = ERR_NONE;
    if (!ok && t->graph.calls) tell_of_calls(&m, err);
    t->graph.attempt.subject = t->graph.calls = NULL;
    t->graph.attempt.at = (struct location){0};
    return ok;
}

bool trace_program(struct trace *t, const struct trace_request *request, const struct target *target,
                   struct arena *arena, struct error *err) {
    return trace_loosely(t, request, NULL, target, arena, err);
}

void trace_clear(struct trace *t) {
    table_clear(&t->graph.merged);
    table_clear(&t->known_cells);
    table_clear(&t->members);
    table_clear(&t->prefixes);
    attempt_refund(&t->graph.attempt);
}
