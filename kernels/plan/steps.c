/* From groups of nodes to steps, with the lifetimes of their buffers and their costs. */
#include "kernels/plan/cost.h"
#include "kernels/plan/planner.h"

/* Of 32-bit offsets, with a margin for those of idle threads. */
#define NARROW_LIMIT (((int64_t)1 << 31) - ((int64_t)1 << 26))

/* Notes that the next step uses the buffer. */
static int use_buffer(struct planner *p, int index) {
    if (index < 0) return index;
    struct buffer *buffer = &p->plan->buffers.items[index];
    buffer->last_step = p->plan->steps.count;
    if (buffer->first_step < 0) buffer->first_step = buffer->last_step;
    return index;
}

static int use_node(struct planner *p, struct node *node) {
    return use_buffer(p, p->notes[node_source(node)->id].buffer);
}

/* A batch may not grow so far that 32-bit offsets no longer do. Returns whether they do for one request. */
static bool limit_batch(struct planner *p, int64_t shared_reach, int64_t reach_of_each) {
    if (shared_reach > NARROW_LIMIT || reach_of_each > NARROW_LIMIT) {
        if (reach_of_each) p->plan->largest_batch = 1;
        return false;
    }
    if (reach_of_each) p->plan->largest_batch = LESSER(p->plan->largest_batch, NARROW_LIMIT / reach_of_each);
    return true;
}

static struct kernel kernel_step(struct planner *p, const struct group *group) {
    struct kernel kernel = planner_lower(p, group);
    kernel.instructions = PLANNER_KEEP(p, kernel.instructions, kernel.instruction_count);
    kernel.accesses = PLANNER_KEEP(p, kernel.accesses, kernel.access_count);
    int64_t reach[2] = {0};
    reach[kernel.per_request] = group->space.count;
    for (int i = 0; i < kernel.instruction_count; i++) {
        const struct instruction *instruction = &kernel.instructions[i];
        if (instruction->access < 0) continue;
        const struct access *access = &kernel.accesses[instruction->access];
        int64_t elements = 0;
        bool per_request = false;
        if (use_buffer(p, access->buffer) >= 0) {
            const struct buffer *buffer = &p->plan->buffers.items[access->buffer];
            elements = (int64_t)(buffer->bytes / dtype_size(instruction->dtype));
            per_request = buffer->per_request;
        }
        for (int axis = 0; access->buffer < 0 && axis < kernel.rank; axis++)
            elements += llabs(access->stride[axis]) * kernel.dim[axis];
        reach[per_request] = GREATER(reach[per_request], elements);
    }
    kernel.wide = !limit_batch(p, reach[0], reach[1]);
    return kernel;
}

static struct argument *bind_arguments(struct planner *p, const struct argument *described,
                                       struct node *const *nodes, int count) {
    struct argument *arguments = PLANNER_KEEP(p, described, count);
    for (int i = 0; i < count; i++) {
        if (argument_count(&arguments[i])) arguments[i].buffer = use_node(p, nodes[i]);
        if (arguments[i].request_stride) limit_batch(p, 0, argument_count(&arguments[i]));
    }
    return arguments;
}

static void call_step(struct planner *p, const struct node *node, struct step *step) {
    struct routine_call *call = &step->call;
    *call = *node->call;
    struct error refusal;
    if (call->routine->is_allowed && !call->routine->is_allowed(call, &refusal)) {
        node->graph->attempt.at = node->at;
        trace_fail(p->t, refusal.code, "%s: %s", node->op, refusal.message);
    }
    call->settings = PLANNER_KEEP(p, call->settings, call->setting_count);
    call->inputs = bind_arguments(p, call->inputs, node->in, call->input_count);
    call->outputs = bind_arguments(p, call->outputs, node->outputs, call->output_count);
    step->implementation = node->implementation;
    size_t bytes =
        step->implementation->workspace ? step->implementation->workspace(node->graph->target, call) : 0;
    step->workspace =
        bytes ? use_buffer(p, planner_add_buffer(p, REGION_SCRATCH, step->per_request, bytes, 0)) : -1;
}

/* Nodes that no op made come from subscripts, or are copies of results. */
static struct source source_of(const struct node *node) {
    bool copies = node->is.kind == NODE_INSERT || (node->is.kind == NODE_MAP && node->is.formula == F_COPY);
    return (struct source){node->op ? node->op : copies ? "copy" : "subscript", node->at.line};
}

static void note_sources(struct planner *p, const struct group *group, struct step *step) {
    struct source sources[group->members.count];
    step->source_count = 0;
    for (int i = group->members.count; i--;) {
        struct source source = source_of(group->members.items[i]), *known = sources;
        while (known < sources + step->source_count && (known->op != source.op || known->line != source.line))
            known++;
        if (known == sources + step->source_count) sources[step->source_count++] = source;
    }
    step->sources = PLANNER_KEEP(p, sources, step->source_count);
}

static void add_cost(struct planner *p, struct step *step) {
    struct cost *total = &p->plan->cost;
    step->cost = step_cost(step, p->speed, ON_SLOW_VALUES);
    *total = (struct cost){total->fixed + step->cost.fixed, total->each + step->cost.each};
    p->usual_seconds += cost_seconds(step_cost(step, p->speed, ON_USUAL_VALUES), 1);
    if (p->usual_seconds > MAX_WORK_SECONDS)
        trace_fail(
            p->t, ERR_TOO_LARGE,
            "the work is estimated at %.3g s or more, past the limit of %.0f s for one request; split it",
            p->usual_seconds, MAX_WORK_SECONDS);
}

void planner_add_steps(struct planner *p) {
    struct plan *plan = p->plan;
    plan->steps.items = TRACE_ARRAY(p->t, p->groups.count, struct step);
    for (int i = p->groups.count; i--; plan->steps.count++) {
        const struct group *group = p->groups.items[i];
        const struct node *root = group->members.items[0];
        struct step *step = &plan->steps.items[plan->steps.count];
        step->per_request = root->is.per_request;
        if (node_is_call(root))
            call_step(p, root, step);
        else
            step->kernel = kernel_step(p, group);
        note_sources(p, group, step);
        add_cost(p, step);
    }
}
