/* What names mean: variables, operands, constants, prefixes and attributes. */
#include "kernels/trace/machine.h"

#include <assert.h>
#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    double value;
} constants[] = {{"pi", M_PI}, {"inf", INFINITY}, {"nan", NAN}, {"NaN", NAN}, {"Infinity", INFINITY}};

bool trace_is_constant(const char *name) {
    for (size_t i = 0; i < COUNT(constants); i++)
        if (!strcmp(name, constants[i].name)) return true;
    return false;
}

struct value variables_find(struct machine *m, const struct symbol *symbol) {
    struct value value = m->variables[symbol->index];
    if (!value.kind && m->is_program && symbol->operand >= 0) value = operand_value(m->t, symbol->operand);
    for (size_t i = 0; !value.kind && i < COUNT(constants); i++)
        if (!strcmp(symbol->name, constants[i].name))
            value = value_from_number(m->t, number_from_real(constants[i].value));
    return value;
}

void variables_refuse(struct machine *m, const char *name) {
    struct trace *t = m->t;
    struct hint hint = {.wanted = name};
    for (int i = 0; i < m->syntax->symbols.count; i++) {
        const struct symbol *symbol = m->syntax->symbols.items[i];
        bool bound = m->is_program && symbol->operand >= 0 && t->request->operands[symbol->operand].kind;
        if ((bound || m->variables[i].kind) && strcmp(symbol->name, name) != 0)
            hint_offer(&hint, symbol->name);
    }
    if (t->request->offer_names) t->request->offer_names(t->request->context, &hint);
    const char *advice = hint.advice;
    enum dtype dtype;
    if (!strcmp(name, "np") || !strncmp(name, "np.", 3)) advice = "; write ops and constants without np.";
    if (dtype_parse(name, &dtype, &(struct error){0})) advice = "; write a dtype in quotes";
    trace_fail(t, ERR_UNKNOWN_NAME, "'%s' is not a variable, an input or a stored tensor%s", name, advice);
}

/* Whether it is an op's result in several named parts. */
static bool has_fields(struct value value) {
    return value.kind == VALUE_LIST && value.list->from && !value.list->from->row.is_numbered;
}

static struct value field(struct trace *t, const struct list *parts, const char *name, size_t length) {
    const struct op *op = parts->from;
    for (int i = 0; i < op->output_count; i++)
        if (strlen(op->outputs[i]) == length && !memcmp(op->outputs[i], name, length)) return parts->items[i];
    trace_fail(t, ERR_UNKNOWN_NAME, "the result of %s has no field '%.*s'; there are %s", op->row.name,
               (int)LESSER(length, 60), name, op->row.outputs);
}

static struct value attribute(struct trace *t, struct value owner, const char *name, size_t length) {
    if (has_fields(owner)) return field(t, owner.list, name, length);
    if (!syntax_is_attribute(name, length))
        trace_fail(t, ERR_UNKNOWN_NAME,
                   "%s has no attribute '%.*s'; there are T, mT, shape, ndim, size, dtype, real and imag",
                   value_kind_name(owner), (int)LESSER(length, 60), name);
    if (*name == 'T') return CALL(t, "transpose", owner);
    if (*name == 'r' || *name == 'i') return CALL(t, *name == 'r' ? "real" : "imag", owner);
    if (*name == 'd')
        return (struct value){VALUE_STRING, .text = dtype_name(value_common(t, &owner, 1).dtype)};
    struct extents extents = value_extents(t, owner);
    if (*name == 'n') return value_from_int(t, extents.rank);
    if (*name == 's')
        return name[1] == 'h' ? value_from_extents(t, &extents) : extents_count(t, &extents, ALL_AXES);
    int rank = extents.rank;
    struct node *x = value_tensor(t, owner);
    if (rank < 2)
        trace_fail(t, ERR_SHAPE, ".mT needs at least two axes, but the shape is %s",
                   SHAPE_TEXT(&x->is.shape));
    extents_move(&extents, rank - 1, rank - 2);
    return value_with(t, value_of(view_move_axis(x, rank - 1, rank - 2)), &extents);
}

/* `path` is empty, or begins with a dot. */
static struct value attributes(struct trace *t, struct value owner, const char *path) {
    for (size_t length; *path++; path += length)
        owner = attribute(t, owner, path, length = strcspn(path, "."));
    return owner;
}

static struct member *find_member(const struct machine *m, int scope, const char *name, size_t length) {
    struct scoped_name key;
    size_t bytes = syntax_scoped_name(&key, scope, name, length);
    struct table_entry *entry = bytes ? table_find(&m->t->members, &key, bytes) : NULL;
    return entry ? CONTAINER_OF(entry, struct member, entry) : NULL;
}

static struct value find_whole(struct machine *m, int scope, const char *name, size_t length,
                               bool only_variable) {
    const struct symbol *symbol = syntax_find_in(m->syntax, scope, name, length);
    if (symbol) return only_variable ? m->variables[symbol->index] : variables_find(m, symbol);
    const struct member *member = find_member(m, scope, name, length);
    return member ? member->value : (struct value){0};
}

/* Goes through each variable from `start` on that holds a prefix, since that hides all longer names. */
static const char *through_aliases(struct machine *m, int *scope, const char *name, size_t start) {
    for (const char *dot; m->has_dotted_alias && (dot = strchr(name + start, '.'));) {
        struct value alias = find_whole(m, *scope, name, (size_t)(dot - name), true);
        start = (size_t)(dot + 1 - name);
        if (alias.kind != VALUE_PREFIX) continue;
        *scope = alias.prefix->scope;
        name = prefix_joined(m->t, alias, dot + 1);
        start = strlen(alias.prefix->name) + 1;
    }
    return name;
}

/* A whole name beats an attribute, and a tensor beats a prefix. Attributes begin no sooner than `start`. */
static struct value read_whole(struct machine *m, int scope, const char *name, size_t start) {
    name = through_aliases(m, &scope, name, start);
    size_t length = strlen(name);
    for (const char *dot;; length = (size_t)(dot - name)) {
        struct value value = find_whole(m, scope, name, length, false);
        if (value.kind) return attributes(m->t, value, name + length);
        dot = length > start ? memrchr(name + start, '.', length - start) : NULL;
        if (!dot || !syntax_is_attribute(dot + 1, length - (size_t)(dot + 1 - name))) break;
    }
    struct value prefix = prefix_find(m, scope, name);
    if (prefix.kind) return prefix;
    for (const char *dot = name + start; (dot = strchr(dot, '.')); dot++) {
        struct value parts = find_whole(m, scope, name, (size_t)(dot - name), true);
        if (has_fields(parts)) return attributes(m->t, parts, dot);
    }
    variables_refuse(m, attempt_string(&m->t->graph.attempt, name, length));
}

struct value variables_member(struct machine *m, struct value owner, const char *path) {
    if (owner.kind == VALUE_PREFIX)
        return read_whole(m, owner.prefix->scope, prefix_joined(m->t, owner, path),
                          strlen(owner.prefix->name) + 1);
    size_t length = strcspn(path, ".");
    return attributes(m->t, attribute(m->t, owner, path, length), path + length);
}

/* What follows the name's first part, if that is a local variable or holds a prefix. Otherwise NULL. */
static const char *beyond_variable(struct machine *m, const struct term *name, struct value *head) {
    if (!name->symbol) return NULL;
    *head = m->variables[name->symbol->index];
    if (name->choice_count && head->kind != VALUE_PREFIX) return NULL;
    if (!head->kind && m->syntax->scopes.items[name->symbol->scope]->in_function)
        trace_fail(
            m->t, ERR_UNKNOWN_NAME,
            "'%s' is read before it is set; a function that assigns a name has its own, so pass the value in and return it",
            name->symbol->name);
    if (!head->kind) variables_refuse(m, name->symbol->name);
    assert(name->text);
    return name->text + strlen(name->symbol->name);
}

struct value variables_read(struct machine *m, const struct term *name) {
    struct value value;
    const char *rest = beyond_variable(m, name, &value);
    if (rest) return *rest ? variables_member(m, value, rest + 1) : value;
    for (int i = 0; i < name->choice_count && (name->is_quoted || !m->has_dotted_alias); i++)
        if ((value = variables_find(m, name->choices[i])).kind)
            return attributes(m->t, value, name->text + strlen(name->choices[i]->name));
    return read_whole(m, name->choices[0]->scope, name->text, name->is_quoted ? strlen(name->text) : 0);
}

/* Numbered outputs are a subscript each, as in x[nonzero(mask)]. */
static void spread_outputs(const struct value **subscripts, int *count) {
    const struct list *parts = *count == 1 && (*subscripts)->kind == VALUE_LIST ? (*subscripts)->list : NULL;
    if (!parts || !parts->from || !parts->from->row.is_numbered) return;
    *subscripts = parts->items;
    *count = parts->count;
}

struct value variables_subscript(struct machine *m, struct value owner, const struct value *subscripts,
                                 int count) {
    if (owner.kind == VALUE_PREFIX && count == 1)
        return variables_member(m, owner, prefix_member_name(m, owner, *subscripts));
    if (owner.kind == VALUE_LIST && count == 1 && subscripts->kind == VALUE_SLICE &&
        owner.list->count > MAX_RANK && owner.list->items->kind != VALUE_SCALAR &&
        !m->syntax->units.items->is_plain)
        return trace_slice_list(m->t, owner.list, *subscripts); /* which a plain text reads as a tensor */
    spread_outputs(&subscripts, &count);
    return trace_subscript(m->t, owner, subscripts, count);
}

bool variables_may_be_target(const struct machine *m, const struct symbol *symbol) {
    return (symbol && symbol->watched) ||
           (m->syntax->watches_indirectly && (!symbol || symbol->is_passed || strchr(symbol->name, '.')));
}

static struct value distinct(struct trace *t, struct value value) {
    return value_like(t, graph_distinct_copy(value_read(t, value, (struct reading){t->default_float}), false),
                      value);
}

/* Unlike an assignment to a watched name, this leaves a tensor that already has a node of its own the same.
 */
static struct value named(struct trace *t, struct value value) {
    if (value.kind == VALUE_TENSOR)
        return value.uncounted || !dtype_is_float(value.node->is.dtype) || grad_may_target(value.node)
                   ? value
                   : distinct(t, value);
    if (value.kind != VALUE_LIST || value.list->from) return value;
    struct value list = value_from_items(t, value.list->items, value.list->count);
    trace_charge(t, list.list->count / 16);
    list.list->is_tuple = value.list->is_tuple;
    list.list->is_shape = value.list->is_shape;
    for (int i = 0; i < list.list->count; i++) list.list->items[i] = named(t, list.list->items[i]);
    return list;
}

/* A variable that grad asks about needs a node of its own, apart from its equals and from the views on it. */
void variables_set(struct machine *m, const struct symbol *symbol, struct value value, bool is_binding) {
    if (symbol->watched && value.kind >= VALUE_SCALAR && value.kind != VALUE_DATA &&
        !(is_binding && value.kind == VALUE_TENSOR))
        value = distinct(m->t, value);
    else if (variables_may_be_target(m, symbol))
        value = named(m->t, value);
    if (m->is_program && strchr(symbol->name, '.')) {
        m->has_dotted_alias |= value.kind == VALUE_PREFIX;
        prefix_note_name(m, symbol->scope, symbol->name);
    }
    m->variables[symbol->index] = value;
}

void variables_set_member(struct machine *m, int scope, const char *name, struct value value) {
    struct trace *t = m->t;
    const struct symbol *symbol = syntax_find_in(m->syntax, scope, name, strlen(name));
    if (symbol) return variables_set(m, symbol, value, false);
    struct member *member = find_member(m, scope, name, strlen(name));
    if (!member) {
        struct scoped_name *key = TRACE_ARRAY(t, 1, struct scoped_name);
        size_t bytes = syntax_scoped_name(key, scope, name, strlen(name));
        member = TRACE_ARRAY(t, 1, struct member);
        *member = (struct member){.scope = scope, key->text};
        TRACE_PUSH(t, m->members, member);
        if (!table_add(&t->members, &member->entry, key, bytes) && !error_no_memory(t->graph.attempt.err))
            attempt_rethrow(&t->graph.attempt);
    }
    m->has_dotted_alias |= value.kind == VALUE_PREFIX;
    prefix_note_name(m, scope, member->name);
    member->value = variables_may_be_target(m, NULL) ? named(t, value) : value;
}

static void set_through(struct machine *m, struct value prefix, const char *path, struct value value) {
    int scope = prefix.prefix->scope;
    const char *name =
        through_aliases(m, &scope, prefix_joined(m->t, prefix, path), strlen(prefix.prefix->name) + 1);
    variables_set_member(m, scope, name, value);
}

static void set_name(struct machine *m, const struct term *name, struct value value) {
    struct value head;
    bool is_dotted = !name->is_quoted && strchr(name->text, '.');
    const char *rest = is_dotted ? beyond_variable(m, name, &head) : NULL;
    if (rest && head.kind != VALUE_PREFIX)
        trace_fail(m->t, ERR_ARGUMENT, "'%s' is %s, and only a prefix has members to assign",
                   name->symbol->name, value_kind_name(head));
    if (rest) return set_through(m, head, rest + 1, value);
    const struct symbol *symbol = name->choice_count ? *name->choices : name->symbol;
    int scope = symbol->scope;
    if (!is_dotted || !m->has_dotted_alias) return variables_set(m, symbol, value, name->is_binding);
    const char *whole = through_aliases(m, &scope, symbol->name, 0);
    variables_set_member(m, scope, whole, value);
}

struct change {
    const struct path_step *step, *end;
    const struct value *subscripts;
    const struct op *update; /* or NULL */
    struct value value;
};

static struct value updated(struct trace *t, const struct change *c, struct value old) {
    return c->update ? trace_call(t, c->update, (struct call){(struct value[]){old, c->value}, 2}) : c->value;
}

static struct value change(struct machine *m, struct value owner, struct change c);

/* The parts that follow need not exist yet, so a prefix that has no names stands in for them. */
static void change_member(struct machine *m, struct value prefix, struct change c) {
    const struct path_step *step = c.step++;
    if (!step->attribute && step->subscripts != 1)
        trace_fail(m->t, ERR_ARGUMENT, "a prefix takes one subscript");
    const char *part = step->attribute ? step->attribute : prefix_member_name(m, prefix, *c.subscripts++);
    if (c.step == c.end && !c.update) return set_through(m, prefix, part, c.value);
    int scope = prefix.prefix->scope;
    const char *name =
        through_aliases(m, &scope, prefix_joined(m->t, prefix, part), strlen(prefix.prefix->name) + 1);
    struct value old = find_whole(m, scope, name, strlen(name), false);
    if (!old.kind && c.step == c.end) variables_refuse(m, name);
    struct value changed = change(m, old.kind ? old : prefix_value(m->t, scope, name), c);
    if (changed.kind) variables_set_member(m, scope, name, changed);
}

/* Returns what is to take the owner's place, or nothing if a variable under a prefix has taken the change. */
static struct value change(struct machine *m, struct value owner, struct change c) {
    struct trace *t = m->t;
    if (c.step == c.end) return updated(t, &c, owner);
    if (owner.kind == VALUE_PREFIX) return change_member(m, owner, c), (struct value){0};
    if (c.step->attribute)
        trace_fail(t, ERR_ARGUMENT, "only a prefix has members to assign, but this is %s",
                   value_kind_name(owner));
    const struct value *subscripts = c.subscripts;
    int count = c.step->subscripts;
    bool is_item = owner.kind == VALUE_LIST && count == 1 && subscripts->kind == VALUE_SCALAR;
    if (owner.kind == VALUE_LIST && owner.list->is_tuple && c.step + 1 == c.end)
        trace_fail(t, ERR_ARGUMENT, "a tuple's items cannot be assigned; make it a list, as in [*items]");
    c.subscripts += c.step++->subscripts;
    spread_outputs(&subscripts, &count);
    if (c.step == c.end && !is_item) return trace_assign(t, owner, subscripts, count, c.update, c.value);
    struct value part = change(m, trace_subscript(t, owner, subscripts, count), c);
    if (!part.kind) return part;
    if (!is_item) return trace_assign(t, owner, subscripts, count, NULL, part);
    int length = owner.list->count;
    struct value *items =
        memcpy(TRACE_ARRAY(t, length, struct value), owner.list->items, (size_t)length * sizeof part);
    trace_charge(t, length / 16);
    items[(value_pin_int(t, *subscripts, "an index") + length) % length] = part;
    return value_from_items(t, items, length);
}

/* As with a dotted name, `cache[0].k = x` may be the first to make `cache` a prefix. */
static struct value owner_of(struct machine *m, const struct term *target) {
    struct value head;
    const struct path *path = target->path;
    bool is_known = beyond_variable(m, target, &head) || variables_find(m, *target->choices).kind;
    if (is_known || !path->steps[path->count - 1].attribute) return variables_read(m, target);
    return prefix_value(m->t, target->choices[0]->scope, target->text);
}

void variables_assign(struct machine *m, const struct term *target, const struct value *args) {
    const struct path *path = target->path;
    struct value value = args[0];
    if (path)
        value = change(m, owner_of(m, target),
                       (struct change){path->steps, path->steps + path->count, args + 1,
                                       path->update ? catalogue_find(path->update) : NULL, value});
    if (value.kind) set_name(m, target, value);
}

void variables_end_scope(struct machine *m, int scope) {
    const struct scope *ended = m->syntax->scopes.items[scope];
    trace_charge(m->t, ended->symbols.count / 256);
    for (int i = 0; i < ended->symbols.count; i++)
        m->variables[ended->symbols.items[i]->index] = (struct value){0};
    if (ended->parent >= 0) return;
    for (int i = 0; i < m->members.count; i++)
        if (m->members.items[i]->scope == scope) m->members.items[i]->value = (struct value){0};
    table_clear(&m->t->prefixes);
}
