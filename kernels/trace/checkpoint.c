/* The machine's state as bytes. Tensors, and the scalars that loops compute, are carried beside it as the
 * next piece's operands. So the rounds of a loop all have the same bytes, and find the same plan. */
#include "kernels/trace/machine.h"

#include <string.h>

enum { MOST_STATE_BYTES = 1 << 20 };
enum { SAVED_OPERAND = VALUE_TENSOR + 1 }; /* in place of a value's kind */
#define LARGEST_RESENT_INPUT (8 * KIB)
#define LARGEST_RESENT_PADDED (128 * KIB) /* more, since keeping one ties the later pieces to its lengths */

void checkpoint_put(struct saving *s, const void *bytes, size_t length) {
    if (s->state.count + length > MOST_STATE_BYTES || s->carried.count > MOST_CARRIED)
        trace_fail(
            s->m->t, ERR_TOO_LARGE,
            "the program is past the limit of %d values that outlive a round; use a tensor in place of a list",
            MOST_CARRIED);
    for (size_t i = 0; i < length; i++) TRACE_PUSH(s->m->t, s->state, ((const char *)bytes)[i]);
}

static void put(struct saving *s, int number) {
    checkpoint_put(s, &number, sizeof number);
}

static void put_text(struct saving *s, const char *text) {
    checkpoint_put(s, text, strlen(text) + 1);
}

static int carry(struct saving *s, struct value value) {
    return TRACE_PUSH(s->m->t, s->carried, value);
}

static bool have_same_lengths(struct value a, struct value b) {
    for (int axis = 0; a.padded && b.padded && axis < a.padded->rank; axis++)
        if (a.padded->axis[axis].length != b.padded->axis[axis].length) return false;
    return !a.padded == !b.padded;
}

static struct saved_tensor *find_saved(struct saving *s, struct value value) {
    int at = value.node->id < s->node_count ? s->saved_at[value.node->id] : 0;
    return at && have_same_lengths(s->tensors.items[at - 1].value, value) ? &s->tensors.items[at - 1] : NULL;
}

/* Returns its number among the next piece's operands. */
static int save_tensor(struct saving *s, struct value value, bool is_target, bool may_be_operand) {
    struct trace *t = s->m->t;
    int operands = program_operand_count(t->request->program);
    if (value.uncounted) trace_await_counts(t);
    struct saved_tensor *saved = find_saved(s, value);
    if (!saved) {
        int at =
            TRACE_PUSH(t, s->tensors, (struct saved_tensor){value, operand_behind(t, value), .carry = -1});
        s->saved_at[value.node->id] = 1 + at;
        saved = &s->tensors.items[at];
    }
    saved->is_target |= is_target;
    if (may_be_operand && saved->operand >= 0 && saved->operand < operands && value.node != s->forced)
        return s->is_kept_operand[saved->operand] = true, saved->operand;
    if (saved->carry < 0) saved->carry = carry(s, value);
    return operands + saved->carry;
}

int checkpoint_carry(struct saving *s, struct value value) {
    const struct saved_tensor *saved = value.kind == VALUE_TENSOR ? find_saved(s, value) : NULL;
    return saved && saved->carry >= 0 ? saved->carry : carry(s, value);
}

static void save_value(struct saving *s, struct value value, bool is_target) {
    int operands = program_operand_count(s->m->t->request->program);
    bool is_carried = value.kind == VALUE_SCALAR && (value.scalar->cell >= 0 || value.scalar->is_from_loop);
    put(s, is_carried || value.kind == VALUE_TENSOR || value.kind == VALUE_DATA ? SAVED_OPERAND
                                                                                : (int)value.kind);
    switch (value.kind) {
    case VALUE_STRING: return put_text(s, value.text);
    case VALUE_PREFIX: return put(s, value.prefix->scope), put_text(s, value.prefix->name);
    case VALUE_TENSOR: return put(s, save_tensor(s, value, is_target, true));
    case VALUE_DATA: return s->is_kept_operand[value.operand] = true, put(s, value.operand);
    case VALUE_SCALAR:
        if (is_carried) return put(s, operands + carry(s, value));
        put(s, (int)value.scalar->number.kind);
        checkpoint_put(s, &value.scalar->number.whole, sizeof value.scalar->number.whole);
        checkpoint_put(s, &value.scalar->number.imaginary, sizeof value.scalar->number.imaginary);
        return checkpoint_put(s, &value.scalar->number.real, sizeof value.scalar->number.real);
    case VALUE_SLICE:
    case VALUE_OBJECT:
    case VALUE_LIST: {
        const struct list *list = value.list;
        int head[] = {list->count, (int)list->form, list->term, list->is_tuple, list->is_shape};
        checkpoint_put(s, head, sizeof head);
        put_text(s, list->from ? list->from->row.name : "");
        for (int i = 0; i < list->count; i++) save_value(s, list->items[i], is_target);
        return;
    }
    default: return;
    }
}

static void save_variables(struct saving *s) {
    const struct machine *m = s->m;
    const bool *live = liveness_find(m);
    for (int i = 0; i < m->syntax->symbols.count; i++) {
        const struct symbol *symbol = m->syntax->symbols.items[i];
        if (live[i] && !m->variables[i].kind && symbol->operand >= 0)
            s->is_kept_operand[symbol->operand] = true;
        if (!live[i] || !m->variables[i].kind) continue;
        put(s, i);
        save_value(s, m->variables[i], variables_may_be_target(m, symbol));
    }
    put(s, -1);
    for (int i = 0; i < m->members.count; i++) {
        const struct member *member = m->members.items[i];
        if (!member->value.kind) continue;
        put(s, member->scope);
        put_text(s, member->name);
        save_value(s, member->value, variables_may_be_target(m, NULL));
    }
    put(s, -1);
}

/* A large input stays on the device, in each dtype that it has been read in. */
static void save_readings(struct saving *s) {
    struct trace *t = s->m->t;
    for (int i = 0; i < program_operand_count(t->request->program); i++)
        for (const struct reading_node *r = t->readings[i]; r && s->is_kept_operand[i]; r = r->next) {
            size_t most = t->operands[i].padded ? LARGEST_RESENT_PADDED : LARGEST_RESENT_INPUT;
            if (r->as.end || (size_t)node_count(r->node) * dtype_size(r->as.dtype) <= most) continue;
            put(s, i);
            put(s, save_tensor(s, value_like(t, r->node, t->operands[i]), false, false));
        }
    put(s, -1);
}

void checkpoint_save(struct saving *s) {
    const struct machine *m = s->m;
    struct trace *t = m->t;
    s->is_kept_operand = TRACE_ARRAY(t, program_operand_count(t->request->program), bool);
    s->saved_at = TRACE_ARRAY(t, s->node_count = t->graph.nodes.count, int);
    trace_charge(t, s->node_count / 256);
    put(s, 0); /* for where the readings begin */
    put(s, m->next);
    put(s, m->frames.count);
    for (int i = 0; i < m->frames.count; i++) {
        const struct frame *frame = &m->frames.items[i];
        checkpoint_put(s, (int[]){frame->call, frame->scope, frame->stack_base, frame->is_unit},
                       4 * sizeof(int));
        put_text(s, frame->name);
    }
    put(s, t->stack.count);
    for (int i = 1; i < t->stack.count; i++) save_value(s, t->stack.items[i], false);
    save_variables(s);
    memcpy(s->state.items, &s->state.count, sizeof s->state.count);
    save_readings(s);
}

struct restoring {
    struct machine *m;
    const char *at;
};

static void get_bytes(struct restoring *r, void *bytes, size_t length) {
    memcpy(bytes, r->at, length);
    r->at += length;
}

static int get(struct restoring *r) {
    int number;
    get_bytes(r, &number, sizeof number);
    return number;
}

static const char *get_text(struct restoring *r) {
    const char *text = r->at;
    r->at += strlen(text) + 1;
    return text;
}

static struct value restore_value(struct restoring *r);

static struct value restore_list(struct restoring *r, enum value_kind kind) {
    struct trace *t = r->m->t;
    int count = get(r), form = get(r), term = get(r), is_tuple = get(r), is_shape = get(r);
    const char *from = get_text(r);
    struct value *items = TRACE_ARRAY(t, count, struct value);
    for (int i = 0; i < count; i++) items[i] = restore_value(r);
    struct value list = machine_object(t, (enum object_form)form, term, items, count);
    list.kind = kind;
    list.list->is_tuple = is_tuple;
    list.list->is_shape = is_shape;
    list.list->from = *from ? catalogue_find(from) : NULL;
    return list;
}

static struct value restore_value(struct restoring *r) {
    struct trace *t = r->m->t;
    struct number number = {0};
    int kind = get(r), scope;
    switch (kind) {
    case SAVED_OPERAND: return operand_value(t, get(r));
    case VALUE_STRING: return (struct value){VALUE_STRING, .text = get_text(r)};
    case VALUE_PREFIX: return scope = get(r), prefix_value(t, scope, get_text(r));
    case VALUE_SCALAR:
        number.kind = (enum number_kind)get(r);
        get_bytes(r, &number.whole, sizeof number.whole);
        get_bytes(r, &number.imaginary, sizeof number.imaginary);
        get_bytes(r, &number.real, sizeof number.real);
        number.integral = number.kind < NUMBER_REAL ||
                          (number.kind == NUMBER_REAL && number_from_real(number.real).integral);
        return value_from_number(t, number);
    case VALUE_SLICE:
    case VALUE_OBJECT:
    case VALUE_LIST: return restore_list(r, (enum value_kind)kind);
    default: return (struct value){(enum value_kind)kind};
    }
}

/* These come last in the state, but must be in place before any operand is read. */
static void restore_readings(struct restoring *r) {
    struct trace *t = r->m->t;
    for (int input; (input = get(r)) >= 0;) {
        int copy = get(r);
        struct reading_node *reading = TRACE_ARRAY(t, 1, struct reading_node);
        t->latitude->operands[input].tied = t->latitude->operands[copy].tied = (unsigned char)ALL_AXES;
        struct node *node = operand_value(t, copy).node;
        *reading = (struct reading_node){t->readings[input], {node->is.dtype}, node};
        t->readings[input] = reading;
    }
}

void checkpoint_restore(struct machine *m) {
    struct trace *t = m->t;
    struct restoring r = {m, t->request->checkpoint->state};
    struct restoring ending = r;
    ending.at += get(&r);
    restore_readings(&ending);
    if (t->has_grad) get_bytes(&ending, t->marks, (size_t)t->operand_count);
    m->next = get(&r);
    for (int count = get(&r); count--;) {
        struct frame frame = {.call = get(&r)};
        frame.scope = get(&r);
        frame.stack_base = get(&r);
        frame.is_unit = get(&r);
        frame.name = get_text(&r);
        TRACE_PUSH(t, m->frames, frame);
    }
    for (int count = get(&r); t->stack.count < count;) {
        struct value value = restore_value(&r);
        TRACE_PUSH(t, t->stack, value);
    }
    for (int symbol; (symbol = get(&r)) >= 0;) {
        m->variables[symbol] = restore_value(&r);
        m->has_dotted_alias |=
            m->variables[symbol].kind == VALUE_PREFIX && strchr(m->syntax->symbols.items[symbol]->name, '.');
    }
    for (int scope; (scope = get(&r)) >= 0;) {
        const char *name = get_text(&r);
        variables_set_member(m, scope, name, restore_value(&r));
    }
    loops_count(m);
    function_follow_frames(m);
    for (int i = m->frames.count; i--;) /* in case it goes on in a stored program */
        if (m->frames.items[i].is_unit)
            t->graph.attempt.at = m->syntax->terms.items[m->frames.items[i].call].at;
}
