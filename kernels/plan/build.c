#include "kernels/plan/build.h"

#include "kernels/graph/verify.h"
#include "kernels/plan/planner.h"
#include "kernels/plan/verify.h"
#include "kernels/rewrite/rewrite.h"

#include <string.h>

#define BATCH_SECONDS 0.005

static void verify_graph(struct planner *p) {
    if (!graph_verify(&p->t->graph, p->t->graph.attempt.err)) attempt_rethrow(&p->t->graph.attempt);
}

static void verify_fusion(struct planner *p) {
    if (!fusion_verify(p, p->t->graph.attempt.err)) attempt_rethrow(&p->t->graph.attempt);
}

static void verify_steps(struct planner *p) {
    if (!plan_verify_steps(p->plan, p->t->graph.attempt.err)) attempt_rethrow(&p->t->graph.attempt);
}

static void verify_memory(struct planner *p) {
    if (!plan_verify_memory(p->plan, p->t->graph.attempt.err)) attempt_rethrow(&p->t->graph.attempt);
}

static void rewrite(struct planner *p) {
    int count = trace_root_count(p->t);
    struct node **roots = TRACE_ARRAY(p->t, count, struct node *);
    for (int i = 0; i < count; i++) roots[i] = *trace_root(p->t, i);
    if (!p->unfused) rewrite_graph(&p->t->graph, roots, count);
    for (int i = 0; i < count; i++) *trace_root(p->t, i) = roots[i];
}

static const struct {
    void (*run)(struct planner *), (*verify)(struct planner *);
} passes[] = {
    {rewrite, verify_graph},
    {planner_reindex, verify_graph},
    {planner_add_results, verify_graph},
    {planner_fuse, verify_fusion},
    {planner_merge, verify_fusion},
    {planner_remark, verify_fusion},
    {planner_add_buffers, verify_fusion},
    {planner_add_steps, verify_steps},
    {planner_assign_buffers, verify_memory},
};

/* A batch stops growing at a few milliseconds, unless the work that it shares takes longer than that anyway.
 */
static void limit_batch_by_time(struct plan *plan) {
    double worthwhile = GREATER(BATCH_SECONDS, 2 * plan->cost.fixed) / GREATER(plan->cost.each, 1e-12);
    plan->fills_device = worthwhile < 2;
    if (worthwhile < (double)plan->largest_batch) plan->largest_batch = GREATER((int64_t)worthwhile, 1);
}

#define KEEP_VECTOR(p, to, from) ((to).items = PLANNER_KEEP(p, (from).items, (to).count = (from).count))

static void keep_text(struct planner *p, const char **text) {
    if (*text) *text = planner_keep(p, *text, strlen(*text) + 1);
}

static void keep_cut(struct planner *p) {
    struct cut *cut = &p->plan->cut;
    *cut = p->t->cut;
    if (cut->state) cut->state = planner_keep(p, cut->state, cut->state_bytes);
    KEEP_VECTOR(p, cut->carries, cut->carries);
    KEEP_VECTOR(p, cut->dropped, cut->dropped);
    KEEP_VECTOR(p, cut->answers, cut->answers);
    KEEP_VECTOR(p, cut->yields, cut->yields);
    for (int i = 0; i < cut->yields.count; i++) keep_text(p, &cut->yields.items[i].name);
}

static void leave_trace(struct planner *p) {
    struct plan *plan = p->plan;
    KEEP_VECTOR(p, plan->steps, plan->steps);
    KEEP_VECTOR(p, plan->buffers, plan->buffers);
    KEEP_VECTOR(p, plan->results, plan->results);
    KEEP_VECTOR(p, plan->slots, plan->slots);
    KEEP_VECTOR(p, plan->operands, plan->operands);
    KEEP_VECTOR(p, plan->literals, plan->literals);
    KEEP_VECTOR(p, plan->checks, plan->checks);
    KEEP_VECTOR(p, plan->patches, p->t->patches);
    KEEP_VECTOR(p, plan->cells, p->t->cells);
    KEEP_VECTOR(p, plan->guards, p->t->guards);
    KEEP_VECTOR(p, plan->remarks, p->t->graph.remarks);
    for (int i = 0; i < plan->remarks.count; i++) keep_text(p, &plan->remarks.items[i].text);
    for (int i = 0; i < plan->checks.count; i++) {
        keep_text(p, &plan->checks.items[i].message);
        keep_text(p, &plan->checks.items[i].calls);
    }
    keep_cut(p);
}

void plan_build(struct plan *plan, struct trace *t, const struct plan_options *options) {
    struct planner p = {t, plan, options->speed, options->unfused};
    plan->poisons_padding = options->verifies;
    for (int i = 0; i < t->cells.count; i++) plan->is_padded |= t->cells.items[i].kind == CELL_BUCKET;
    plan->is_padded &= t->latitude->grain != GRAIN_EXACT;
    plan->largest_batch = t->batchable ? INT32_MAX : 1;
    if (options->verifies) verify_graph(&p);
    for (size_t i = 0; i < COUNT(passes); i++) {
        passes[i].run(&p);
        if (options->verifies) passes[i].verify(&p);
    }
    limit_batch_by_time(plan);
    leave_trace(&p);
}
