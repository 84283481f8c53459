/* Like linear, it only ever replaces the same work in separate steps. */
#include "kernels/routines/siblings.h"

/* The products were arranged when they were calls of their own. */
static void arrange(struct node **inputs) {
    (void)inputs;
}

static void infer(struct routine_call *call) {
    for (int i = 0; i < MOST_SIBLINGS; i++) {
        struct routine_call member = siblings_member(call, i);
        if (argument_is_given(member.inputs))
            linear_routine.infer(&member);
        else
            member.outputs->type = (struct tensor_type){call->inputs->type.dtype, *SHAPE(0)};
    }
}

static struct work cost(const struct routine_call *call) {
    struct work total = {0};
    for (int i = 0; i < siblings_count(call); i++) {
        struct routine_call member = siblings_member(call, i);
        struct work work = linear_routine.cost(&member);
        total = (struct work){total.bytes + work.bytes, total.shared_bytes + work.shared_bytes,
                              total.flops + work.flops};
    }
    return total;
}

static void summarise(struct text *out, const struct routine_call *call) {
    for (int i = 0; i < siblings_count(call); i++) {
        struct routine_call member = siblings_member(call, i);
        text_put(out, i ? "; " : "");
        linear_routine.summarise(out, &member);
    }
}

const struct routine siblings_routine = {
    "siblings",
    "a0, b0, bias0, a1, b1, bias1, a2, b2, bias2, "
    "tf32_0: flag, activation0: int, tf32_1: flag, activation1: int, tf32_2: flag, activation2: int",
    "first, second, third",
    arrange,
    infer,
    cost,
    .summarise = summarise};

struct node **siblings_if_implemented(struct node *a, const struct node *const *products, int count) {
    struct node *inputs[MOST_SIBLINGS * LINEAR_INPUTS] = {0};
    struct shape settings[MOST_SIBLINGS * LINEAR_SETTINGS];
    for (size_t i = 0; i < COUNT(settings); i++) settings[i] = *SHAPE(0);
    for (int nth = 0; nth < count; nth++) {
        const struct node *product = products[nth];
        for (int i = 0; i < product->input_count; i++)
            inputs[nth * LINEAR_INPUTS + i] = i ? product->in[i] : a;
        for (int i = 0; i < product->call->setting_count; i++)
            settings[nth * LINEAR_SETTINGS + i] = node_settings(product)[i];
    }
    return routine_try(a->graph, &siblings_routine, (struct inputs){inputs, COUNT(inputs)},
                       (struct settings){settings, COUNT(settings)});
}
