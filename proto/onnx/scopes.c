/* The file's names, and the program's variables for them. Each variable stands for one value, so no scope of
 * the file needs one in the program. */
#include "proto/onnx/translation.h"

#include <string.h>

enum { LONGEST_VARIABLE = 120 };

struct name *scope_name(struct translation *t, const char *text) {
    struct table_entry *entry = table_find(&t->names, text, strlen(text));
    if (entry) return CONTAINER_OF(entry, struct name, entry);
    struct name *name = TRANSLATION_ARRAY(t, 1, struct name);
    if (!table_add(&t->names, &name->entry, text, strlen(text)) && !error_no_memory(t->attempt.err))
        attempt_rethrow(&t->attempt);
    return name;
}

/* A name with a dot might be reached through a prefix, so its value would be kept across every stop. */
static const char *without_dots(struct translation *t, const char *text) {
    char *copy = attempt_string(&t->attempt, text, strlen(text));
    for (char *dot = copy; (dot = strchr(dot, '.'));) *dot = '_';
    return copy;
}

const char *scope_variable(struct translation *t, const char *wanted) {
    if (!*wanted) wanted = "unused";
    if (strlen(wanted) > LONGEST_VARIABLE) { /* the end says most */
        wanted += strlen(wanted) - LONGEST_VARIABLE;
        while ((*wanted & 0xc0) == 0x80) wanted++;
    }
    wanted = without_dots(t, wanted);
    struct name *original = scope_name(t, wanted), *name = original;
    const char *text = wanted;
    while (name->is_taken || name->is_interface)
        name = scope_name(t, text = spell(t, "%s_%d", wanted, ++original->copies + 1));
    name->is_taken = true;
    return spell_name(t, text);
}

void scope_bind(struct translation *t, const char *text, struct binding binding) {
    if (!*text) return;
    struct name *name = scope_name(t, text);
    if (name->binding.frame == t->frame && name->depth == t->depth)
        refuse_broken(t, "'%.100s' is defined twice", text);
    VECTOR_PUSH(&t->attempt, t->shadowed, (struct shadowed){name, name->binding, name->depth});
    name->binding = binding;
    name->binding.frame = t->frame;
    name->depth = t->depth;
}

const char *scope_define(struct translation *t, const char *text, struct binding binding) {
    struct name *name = scope_name(t, text);
    bool keeps_name = name->is_interface && !name->is_taken && !t->depth;
    binding.spelling = keeps_name ? spell_name(t, text) : scope_variable(t, text);
    scope_bind(t, text, binding);
    return binding.spelling;
}

struct binding scope_find(struct translation *t, const char *text) {
    if (!*text) return (struct binding){"None"};
    struct binding binding = scope_name(t, text)->binding;
    if (binding.frame != t->frame)
        refuse_broken(
            t, "'%.100s' is read before anything defines it; nodes must be in order, with no circle", text);
    return binding;
}

int scope_enter(struct translation *t) {
    if (++t->depth > 2 * ONNX_MAX_NESTING) refuse_broken(t, "subgraphs and calls of functions nest too deep");
    return t->shadowed.count;
}

void scope_leave(struct translation *t, int entered) {
    for (t->depth--; t->shadowed.count > entered;) {
        struct shadowed before = t->shadowed.items[--t->shadowed.count];
        before.name->binding = before.binding;
        before.name->depth = before.depth;
    }
}
