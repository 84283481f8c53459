/* From a call's inputs to its program's operands. */
#include "server/api/execution.h"

static int operand_of(const struct execution *x, const struct input *input) {
    const struct symbol *symbol = syntax_find(&x->program->program.syntax, input->name);
    return symbol ? symbol->operand : -1;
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
        int operand = operand_of(x, input);
        if (!syntax_find(&program->syntax, input->name)) return refuse_unread(x, input->name);
        if (operand < 0) continue; /* the program assigns the name before it reads it */
        if (x->held[operand].name != program_operand_name(program, operand))
            return error_set(&x->req->err, ERR_ARGUMENT,
                             "'%s' is given both in the safetensors and in the JSON", input->name);
        x->operands[operand] = input->operand;
        x->held[operand].name = input->stored;
    }
    return true;
}

struct operand *inputs_operand(const struct execution *x, const struct input *input) {
    int operand = operand_of(x, input);
    return operand < 0 ? NULL : &x->operands[operand];
}

bool inputs_hold_stored(struct execution *x) {
    struct request *req = x->req;
    if (req->session &&
        !session_read_for(req->session, x->stored, x->held, (size_t)x->operand_count, &req->err))
        return false;
    for (int i = 0; i < x->operand_count; i++)
        if (x->held[i].tensor) x->operands[i] = (struct operand){OPERAND_STORED, x->held[i].tensor->type};
    return true;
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

static bool check_declared(const struct input *input, const struct tensor_type *type, struct error *err) {
    const struct declaration *declared = input->declared;
    if (declared->dtype != DT_NONE && declared->dtype != type->dtype)
        return error_set(err, ERR_DTYPE, "'%s' is %s, but the program declares %s", input->name,
                         dtype_name(type->dtype), dtype_name(declared->dtype));
    bool fits = declared->shape.rank == type->shape.rank;
    for (int axis = 0; fits && axis < type->shape.rank; axis++)
        fits = declared->shape.dim[axis] < 0 || declared->shape.dim[axis] == type->shape.dim[axis];
    return fits || !declared->has_shape ||
           error_set(err, ERR_SHAPE, "'%s' has shape %s, but the program declares %s", input->name,
                     SHAPE_TEXT(&type->shape), SHAPE_TEXT(&declared->shape));
}

bool inputs_check(struct execution *x) {
    for (const struct input *input = x->inputs; input < x->inputs + x->input_count; input++) {
        int operand = input->stored || input->declared ? operand_of(x, input) : -1;
        if (operand < 0) continue;
        if (input->stored && !x->held[operand].tensor) return refuse_missing(x->req, input->stored);
        if (input->declared && !check_declared(input, &x->operands[operand].type, &x->req->err)) return false;
    }
    return true;
}
