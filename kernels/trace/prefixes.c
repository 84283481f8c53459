/* If names begin with `model.h.`, then `model.h` is a value. The table of them is made when one is first
 * wanted. */
#include "kernels/trace/machine.h"

#include <stdio.h>
#include <string.h>

struct known_prefix {
    struct table_entry entry;
    struct scoped_name key;
    VECTOR(int64_t) numbers; /* of its numbered members */
    bool is_sorted;
};

static struct known_prefix *find(struct trace *t, int scope, const char *name, size_t length) {
    struct scoped_name key;
    size_t bytes = syntax_scoped_name(&key, scope, name, length);
    struct table_entry *entry = bytes ? table_find(&t->prefixes, &key, bytes) : NULL;
    return entry ? CONTAINER_OF(entry, struct known_prefix, entry) : NULL;
}

static struct known_prefix *add(struct trace *t, int scope, const char *name, size_t length) {
    struct known_prefix *known = find(t, scope, name, length);
    if (known) return known;
    known = TRACE_ARRAY(t, 1, struct known_prefix);
    if (!table_add(&t->prefixes, &known->entry, &known->key,
                   syntax_scoped_name(&known->key, scope, name, length)) &&
        !error_no_memory(t->graph.attempt.err))
        attempt_rethrow(&t->graph.attempt);
    return known;
}

/* -1 unless it is a number as a subscript would spell it. */
static int64_t number_of(const char *part) {
    size_t length = strcspn(part, ".");
    bool is_number =
        length && length < 16 && strspn(part, "0123456789") == length && (*part != '0' || length == 1);
    return is_number ? strtoll(part, NULL, 10) : -1;
}

static void add_name(struct trace *t, int scope, const char *name) {
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
        struct known_prefix *known = add(t, scope, name, (size_t)(dot - name));
        int64_t number = number_of(dot + 1);
        if (number < 0 || (known->numbers.count && known->numbers.items[known->numbers.count - 1] == number))
            continue;
        TRACE_PUSH(t, known->numbers, number);
        known->is_sorted = false;
    }
}

void prefix_note_name(struct machine *m, int scope, const char *name) {
    if (m->t->prefixes.first) add_name(m->t, scope, name);
}

static struct known_prefix *look_up(struct machine *m, int scope, const char *name) {
    struct trace *t = m->t;
    if (!t->prefixes.first && m->is_program) {
        trace_charge(t, m->syntax->symbols.count / 64);
        for (int i = 0; i < m->syntax->symbols.count; i++) {
            const struct symbol *symbol = m->syntax->symbols.items[i];
            if (m->variables[i].kind || (symbol->operand >= 0 && t->request->operands[symbol->operand].kind))
                add_name(t, symbol->scope, symbol->name);
        }
        for (int i = 0; i < m->members.count; i++)
            if (m->members.items[i]->value.kind)
                add_name(t, m->members.items[i]->scope, m->members.items[i]->name);
    }
    return find(t, scope, name, strlen(name));
}

struct value prefix_value(struct trace *t, int scope, const char *name) {
    struct prefix *prefix = TRACE_ARRAY(t, 1, struct prefix);
    *prefix = (struct prefix){scope, name};
    return (struct value){VALUE_PREFIX, .prefix = prefix};
}

struct value prefix_find(struct machine *m, int scope, const char *name) {
    return look_up(m, scope, name) ? prefix_value(m->t, scope, name) : (struct value){0};
}

const char *prefix_joined(struct trace *t, struct value prefix, const char *path) {
    size_t length = strlen(prefix.prefix->name) + 1 + strlen(path);
    if (length > LONGEST_NAME)
        trace_fail(t, ERR_ARGUMENT, "a name may have at most %d characters", MAX_TENSOR_NAME);
    char *name = TRACE_ARRAY(t, length + 1, char);
    snprintf(name, length + 1, "%s.%s", prefix.prefix->name, path);
    return name;
}

static int by_number(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* In order, and each once. */
static int numbers_of(struct machine *m, struct value prefix, const int64_t **numbers) {
    struct known_prefix *known = look_up(m, prefix.prefix->scope, prefix.prefix->name);
    if (!known || !known->numbers.count) return 0;
    int64_t *items = known->numbers.items;
    if (!known->is_sorted) {
        int kept = 1;
        trace_charge(m->t, known->numbers.count / 64);
        qsort(items, (size_t)known->numbers.count, sizeof *items, by_number);
        for (int i = 1; i < known->numbers.count; i++)
            if (items[i] != items[kept - 1]) items[kept++] = items[i];
        known->numbers.count = kept;
        known->is_sorted = true;
    }
    *numbers = items;
    return known->numbers.count;
}

int64_t prefix_length(struct machine *m, struct value prefix) {
    return numbers_of(m, prefix, &(const int64_t *){0});
}

static const char *spelt(struct trace *t, int64_t number) {
    enum { ROOM = 24 };
    char *text = TRACE_ARRAY(t, ROOM, char);
    snprintf(text, ROOM, "%lld", (long long)number);
    return text;
}

const char *prefix_member_name(struct machine *m, struct value prefix, struct value subscript) {
    if (subscript.kind == VALUE_STRING) return subscript.text;
    if (subscript.kind == VALUE_TENSOR) subscript = cut_for_number(m, subscript, "a prefix's subscript", 0);
    int64_t number = value_pin_int(m->t, subscript, "a prefix's subscript");
    const int64_t *numbers = NULL;
    int count = number < 0 ? numbers_of(m, prefix, &numbers) : 0;
    if (number < -count)
        trace_fail(m->t, ERR_INDEX, "index %lld is out of range for the %d numbered members of '%s'",
                   (long long)number, count, prefix.prefix->name);
    if (machine_term(m)[-1].code != TERM_NUMBER) loop_note_selection(m);
    return spelt(m->t, numbers ? numbers[count + number] : number);
}

struct value prefix_members(struct machine *m, struct value prefix) {
    const int64_t *numbers = NULL;
    int count = numbers_of(m, prefix, &numbers);
    struct value *members = TRACE_ARRAY(m->t, count, struct value);
    trace_charge(m->t, count / 4);
    for (int i = 0; numbers && i < count; i++)
        members[i] = variables_member(m, prefix, spelt(m->t, numbers[i]));
    return value_from_items(m->t, members, count);
}
