/* From a call's inputs to its program's operands. */
#include "server/api/execution.h"

#include <string.h>

/* Sessions with no base share a batch by each bringing all its tensors, which pays only while others run. */
#define MOST_BYTES_WITHOUT_BASE (64 * KIB)
enum { MOST_STORES_SEARCHED = 8 }; /* for the name of an operand that is not their own variable */

static bool is_ignored(const struct input *input) {
    return input->declared && input->declared->is_ignored;
}

static int operand_of(const struct execution *x, const struct input *input) {
    const struct symbol *symbol = syntax_find(&x->program->program.syntax, input->name);
    return symbol && !is_ignored(input) ? symbol->operand : -1;
}

static bool refuse_unread(struct execution *x, const char *name) {
    const struct program *program = &x->program->program;
    struct hint hint = {.wanted = name};
    for (int i = 0; i < program_operand_count(program); i++)
        if (x->held[i].name) hint_offer(&hint, program_operand_name(program, i));
    return error_set(&x->req->err, ERR_ARGUMENT, "the program never reads the input '%.80s'%s", name,
                     hint.advice);
}

bool inputs_assign(struct execution *x) {
    const struct program *program = &x->program->program;
    size_t count = (size_t)program_operand_count(program);
    if (!(x->operands = request_array(x->req, count, sizeof *x->operands)) ||
        !(x->held = request_array(x->req, count, sizeof *x->held)))
        return false;
    x->operand_count = (int)count;
    for (int i = 0; i < x->operand_count; i++) x->held[i].name = program_operand_name(program, i);
    for (const struct input *input = x->inputs; input < x->inputs + x->input_count; input++) {
        if (is_ignored(input)) continue;
        int operand = operand_of(x, input);
        bool is_member = operand < 0 && link_may_reach(program, input->name);
        x->has_member_inputs |= is_member;
        if (!is_member && !syntax_find(&program->syntax, input->name)) return refuse_unread(x, input->name);
        if (operand < 0) continue; /* the program assigns the name before it reads it */
        if (x->held[operand].name != program_operand_name(program, operand))
            return error_set(&x->req->err, ERR_ARGUMENT,
                             "'%s' is given both in the safetensors and in the JSON", input->name);
        x->operands[operand] = input->operand;
        x->held[operand].name = input->stored;
    }
    return true;
}

bool inputs_check_members(struct execution *x) {
    for (size_t i = 0; x->has_member_inputs && i < x->input_count; i++)
        if (!is_ignored(&x->inputs[i]) && !syntax_find(&x->program->program.syntax, x->inputs[i].name))
            return refuse_unread(x, x->inputs[i].name);
    return true;
}

struct operand *inputs_operand(const struct execution *x, const struct input *input) {
    int operand = operand_of(x, input);
    return operand < 0 ? NULL : &x->operands[operand];
}

static void note_replaced(struct execution *x, int operand, int store) {
    const struct binding *held = &x->held[operand];
    if (held->tensor && !strcmp(held->name, x->store_names[store]))
        x->operands[operand].stored_as = 1 + store;
}

static void mark_replaced(struct execution *x) {
    const struct program *program = &x->program->program;
    for (int store = 0; store < program->stores.count; store++) {
        const struct symbol *symbol = program->stores.items[store];
        if (symbol && symbol->operand >= 0) note_replaced(x, symbol->operand, store);
        for (int i = 0; symbol && program->stores.count <= MOST_STORES_SEARCHED && i < x->operand_count; i++)
            note_replaced(x, i, store);
    }
    for (int i = 0; program->patterns.count && i < x->operand_count; i++)
        if (x->held[i].tensor && !x->operands[i].stored_as)
            x->operands[i].stored_as = 1 + program_store_pattern(program, x->held[i].name);
}

/* A tensor that other sessions would not share reaches the batch through a place. */
static void mark_own(struct execution *x) {
    size_t bytes = 0;
    for (int i = 0; i < x->operand_count; i++)
        if (x->held[i].tensor) bytes += tensor_type_bytes(&x->operands[i].type);
    bool stores = x->source.stores.count,
         joins_others =
             !x->alone && ((x->is_storing && x->parsed->storing > 1 && bytes <= MOST_BYTES_WITHOUT_BASE) ||
                           session_has_base(x->req->session));
    x->batches_stores = stores && joins_others;
    for (int i = 0; joins_others && i < x->operand_count; i++)
        x->operands[i].is_own = x->held[i].tensor && (!x->held[i].inherited || x->operands[i].stored_as);
}

static void mark_declared(struct execution *x) {
    for (const struct input *input = x->inputs; input < x->inputs + x->input_count; input++) {
        struct operand *operand = input->declared && !input->stored ? inputs_operand(x, input) : NULL;
        for (int axis = 0; operand && input->declared->has_shape && axis < input->declared->shape.rank;
             axis++)
            operand->may_vary |= (unsigned)(input->declared->shape.dim[axis] < 0) << axis;
    }
}

bool inputs_hold_stored(struct execution *x) {
    struct request *req = x->req;
    mark_declared(x);
    if (!req->session) return true;
    if (!session_read_for(req->session, x->stored, x->held, (size_t)x->operand_count, &req->err))
        return false;
    for (int i = 0; i < x->operand_count; i++) {
        const struct tensor *tensor = x->held[i].tensor;
        if (x->held[i].name) x->operands[i] = (struct operand){OPERAND_ABSENT};
        if (tensor)
            x->operands[i] = (struct operand){OPERAND_STORED, tensor->type, .address = tensor->address,
                                              tensor_room(tensor), .keeps_shape = !x->held[i].was_reshaped};
    }
    if (req->holds_turn && !x->is_storing) x->parsed->storing += x->is_storing = true;
    mark_replaced(x);
    mark_own(x);
    return true;
}

void inputs_let_go(struct execution *x) {
    for (int i = 0; x->held && i < x->operand_count; i++) {
        tensor_release(x->held[i].tensor);
        x->held[i].tensor = NULL;
    }
}

static bool refuse_missing(struct request *req, const char *name) {
    struct hint hint = {.wanted = name};
    if (!req->session)
        return error_set(
            &req->err, ERR_UNKNOWN_NAME,
            "the string '%s' names a stored tensor, which needs a session; write numbers without quotes",
            name);
    session_offer_tensors(req->session, &hint);
    return error_set(&req->err, ERR_UNKNOWN_NAME, "session '%s' has no tensor '%s'%s", req->session->name,
                     name, hint.advice);
}

bool declaration_is_fixed(const struct declaration *declared) {
    return declared->has_shape && shape_valid(&declared->shape);
}

bool inputs_check(struct execution *x) {
    for (const struct input *input = x->inputs; input < x->inputs + x->input_count; input++) {
        int operand = input->stored || input->declared ? operand_of(x, input) : -1;
        if (operand < 0) continue;
        if (input->stored && !x->held[operand].tensor) return refuse_missing(x->req, input->stored);
        if (input->declared &&
            !declaration_check(input->declared, input->name, &x->operands[operand].type, &x->req->err))
            return false;
    }
    return true;
}
