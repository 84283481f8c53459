/* The stack machine that runs a program's terms, or an op's definition, on the tracer's values. It inlines
 * functions, and settles whatever scalars decide. Every function here unwinds the trace's attempt on bad
 * input, and some to cut the program. */
#pragma once

#include "kernels/trace/trace.h"

struct frame {
    int call;       /* the term */
    int scope;      /* whose variables end with it */
    int stack_base; /* under its loops */
    const char *name;
    bool is_unit;
};

/* A variable that the text never spells, such as cache.3.k. */
struct member {
    struct table_entry entry;
    int scope;
    const char *name;
    struct value value;
};

/* What a loop has done in this piece. */
struct loop_notes {
    int rounds, operations, guards, grads; /* the last three as they stood when the first round began */
    bool selects;                          /* each round has other tensors, so no two could share a plan */
    bool is_brisk;                         /* so many rounds remain that several are run to a piece */
    bool is_needed_whole;                  /* by a later grad */
};

enum { MOST_BEFORE_GRAD = MAX_OPERATIONS / 4 }; /* operations that are unrolled for its sake */
enum { LOOP_INDEX, LOOP_SOURCE, LOOP_COUNT };   /* its items; a while has None for the last two */

struct machine {
    struct trace *t;
    const struct syntax *syntax;
    struct value *variables; /* for each symbol */
    bool is_program;
    int next; /* term; while one runs, that one */
    VECTOR(struct frame) frames;
    struct value last; /* of a bare expression */
    VECTOR(struct member *) members;
    bool has_dotted_alias; /* a variable with a dot in its name holds a prefix */
};

static inline struct value *machine_top(const struct machine *m, int count) {
    return m->t->stack.items + m->t->stack.count - count;
}

static inline const struct term *machine_term(const struct machine *m) {
    return &m->syntax->terms.items[m->next];
}

static inline bool value_is(struct value value, enum object_form form) {
    return value.kind == VALUE_OBJECT && value.list->form == form;
}

/* machine.c */
struct machine machine_for(struct trace *t, const struct syntax *syntax);
void machine_run(struct machine *m); /* to the end of the first unit */
struct value machine_object(struct trace *t, enum object_form form, int term, const struct value *items,
                            int count);

/* call.c. An op whose floats are all narrower than float64 keeps to float32 for the masks and counts that it
 * makes on the way, lest they widen its result. Returns the default float to put back afterwards. */
enum dtype call_settle_default_float(struct trace *t, const struct op *op, const struct value *args);

/* piece.c */
struct outputs {
    struct value *values;
    const char **names;
    int count;
};
struct outputs outputs_of_closing(struct machine *m, const struct unit *unit); /* and binds their names */
struct value outputs_read(struct machine *m, const struct symbol *symbol);

/* variables.c */
struct value variables_find(struct machine *m,
                            const struct symbol *symbol); /* or what it hides; may be unset */
struct value variables_read(struct machine *m, const struct term *name);
struct value variables_member(struct machine *m, struct value owner, const char *path);
struct value variables_subscript(struct machine *m, struct value owner, const struct value *subscripts,
                                 int count);
void variables_set(struct machine *m, const struct symbol *symbol, struct value value, bool is_binding);
void variables_set_member(struct machine *m, int scope, const char *name, struct value value);
void variables_assign(struct machine *m, const struct term *target, const struct value *args);
void variables_end_scope(struct machine *m, int scope);
noreturn void variables_refuse(struct machine *m, const char *name);
bool variables_may_be_target(const struct machine *m,
                             const struct symbol *symbol); /* of grad; NULL for a member */

/* prefixes.c */
struct value prefix_value(struct trace *t, int scope, const char *name);
struct value prefix_find(struct machine *m, int scope, const char *name); /* unset if no name begins so */
void prefix_note_name(struct machine *m, int scope, const char *name);
const char *prefix_joined(struct trace *t, struct value prefix, const char *path);
const char *prefix_member_name(struct machine *m, struct value prefix, struct value subscript);
struct value prefix_members(struct machine *m, struct value prefix); /* the numbered ones, as a list */
int64_t prefix_length(struct machine *m, struct value prefix);

/* functions.c. A call takes its arguments off the stack, and goes on in the function. */
void function_call(struct machine *m, struct value callee, struct call call);
void function_call_unit(struct machine *m, struct call call);
void function_return(struct machine *m, struct value result);
struct value function_unit_result(struct machine *m);
void function_follow_frames(struct machine *m); /* once they have changed */

/* builtins.c */
/* False if there is none of that name. */
bool builtin_call(struct machine *m, const char *name, struct call call, struct value *result);
struct value builtin_truth(struct machine *m, struct value value); /* as a scalar */
struct value sequence_length(struct machine *m, struct value sequence);
struct value sequence_item(struct machine *m, struct value sequence, struct value index);
struct value sequence_as_list(struct machine *m, struct value sequence);

/* loops.c */
struct value loop_begin(struct machine *m, const struct value *source);
bool loop_next(struct machine *m);   /* false at its end */
bool loop_repeat(struct machine *m); /* false if a survey leaves it there */
void loop_note_selection(struct machine *m);
void loops_count(struct machine *m); /* after the stack has changed at a stroke */

/* cuts.c */
/* The one element of a value, as a scalar. If only the device knows it, the program is cut. */
struct value cut_for_number(struct machine *m, struct value value, const char *what, int64_t guess);
void cut_for_yield(struct machine *m);
void cut_between_rounds(struct machine *m, bool spares_gradients); /* returns if it must spare one */

/* checkpoint.c */
struct saved_tensor {
    struct value value;
    int operand; /* that it still is, or -1 */
    bool is_target;
    int carry; /* or -1 if it is the program's operand */
};

/* The machine's state. What differs from one round to the next is carried beside it. */
struct saving {
    struct machine *m;
    const struct node *forced; /* to be carried, even if it is an operand */
    VECTOR(char) state;
    VECTOR(struct saved_tensor) tensors;
    VECTOR(struct value) carried;
    bool *is_kept_operand;
    int *saved_at; /* 1 + its place in `tensors`, for each node */
    int node_count;
};
void checkpoint_save(struct saving *s);
int checkpoint_carry(struct saving *s, struct value value); /* one more, for a yield; returns its place */
void checkpoint_put(struct saving *s, const void *bytes, size_t length);
void checkpoint_restore(struct machine *m);

/* liveness.c: for each symbol, whether its value may be read again. */
const bool *liveness_find(const struct machine *m);

/* severance.c: a gradient cannot pass a checkpoint. */
bool severance_threatens(const struct saving *s); /* one that the program may yet ask for */
void severance_save(struct saving *s);
