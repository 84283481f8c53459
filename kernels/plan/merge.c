/* Fusion joins nodes to their readers. This pass joins siblings: kernels over one space that read the same
 * tensor or the results of one kernel, or that write pieces of one concatenation. */
#include "kernels/plan/planner.h"

enum { REACH = 16 }; /* the steps that a kernel may move past, which bounds the work of looking */

static struct group *survivor(struct group *group) {
    while (group && group->merged_into) group = group->merged_into;
    return group;
}

static struct group *writer_of(const struct planner *p, struct node *input) {
    return survivor(p->notes[node_source(input)->id].writer);
}

static const struct node *root_of(const struct group *group) {
    return group->members.items[0];
}

static bool can_merge(const struct group *group) {
    return !node_is_call(root_of(group)) && root_of(group)->is.kind != NODE_TOP;
}

static int64_t row_count(const struct space *space) {
    return space->count / space->extent;
}

static bool unite_spaces(struct space *space, struct space other) {
    if (space->extent == 1) {
        struct space map = *space;
        *space = other;
        other = map;
    }
    if (other.extent == 1 && other.count == row_count(space) && space->extent > 1 &&
        (space->chunk || !space_add_reduced_axis(&other, space->extent, space->inner)))
        return false;
    if (other.count != space->count) return false;
    if (other.extent > 1 &&
        (other.extent != space->extent || other.inner != space->inner || other.chunk != space->chunk))
        return false;
    space->phased |= other.phased;
    for (int i = 0; i < other.cut_count; i++)
        if (!space_add_cut(space, other.cuts[i])) return false;
    return true;
}

/* Two maps gain from any views of a tensor. A reduction sets the order, so its siblings must read in that. */
static bool read_alike(const struct planner *p, const struct space *space, struct node *one,
                       struct node *other) {
    struct node *source = node_source(one);
    if (node_is_free(source) || node_count(source) < node_count(one) / 2 || node_count(one) != space->count)
        return false;
    if (source != node_source(other))
        return source->is.kind == NODE_REDUCE && node_is_chunked(source) &&
               writer_of(p, one) == writer_of(p, other);
    return space->extent == 1 || one == other || (node_reads_whole(one) && node_reads_whole(other));
}

static bool group_reads_alike(const struct planner *p, const struct group *group, const struct space *space,
                              struct node *input) {
    for (int m = 0; m < group->members.count; m++) {
        const struct node *node = group->members.items[m];
        for (int i = 0; i < node->input_count; i++)
            if (!node_reads_memory(node, i) && read_alike(p, space, node->in[i], input)) return true;
    }
    return false;
}

/* Whether the later group has a reason to join the earlier, and could take what it reads from it unstored. */
static bool are_siblings(const struct planner *p, const struct group *earlier, const struct group *later,
                         struct space *space) {
    bool related = false;
    for (int m = 0; m < later->members.count; m++) {
        const struct node *node = later->members.items[m];
        for (int i = 0; i < node->input_count; i++) {
            struct node *input = node->in[i];
            const struct node *source = node_source(input);
            struct use use = {.through = input, .in_memory = node_reads_memory(node, i)};
            if (writer_of(p, input) != earlier) {
                related = related || (!use.in_memory && group_reads_alike(p, earlier, space, input));
                continue;
            }
            related = true;
            if (!i && node_is_piece(node)) continue;
            if (source->is.kind == NODE_INSERT || node_is_chunked(source) ||
                !space_can_inline(space, &use, p->notes[source->id].row_extent))
                return false;
        }
    }
    return related;
}

/* Only what takes little memory, or has its memory already, is worth making early. */
static bool can_run_with(const struct planner *p, const struct group *later, const struct group *earlier) {
    for (int m = 0; m < later->members.count; m++) {
        struct node *node = later->members.items[m];
        if (writer_of(p, node) == later && !p->notes[node->id].is_result && node->is.kind != NODE_INSERT &&
            node_count(node) > later->space.count / REACH)
            return false;
        for (int i = 0; i < node->input_count; i++) {
            const struct group *writer = writer_of(p, node->in[i]);
            if (writer && writer != later && writer->position > earlier->position) return false;
        }
    }
    return true;
}

static bool can_wait_for(const struct planner *p, const struct group *earlier, const struct group *later) {
    for (int m = 0; m < earlier->members.count; m++) {
        struct node *node = earlier->members.items[m];
        if (writer_of(p, node) != earlier) continue;
        for (const struct use *use = p->notes[node->id].uses; use; use = use->next) {
            const struct group *reader = survivor(use->group);
            if (reader != earlier && reader->position < later->position) return false;
        }
    }
    return true;
}

/* Lists the members of both from the last back, each once, and returns how many there are. */
static int unite_members(const struct group *one, const struct group *other, struct node **members,
                         int *weight) {
    int count = 0;
    for (int i = 0, j = 0; i < one->members.count || j < other->members.count; count++) {
        int first = i < one->members.count ? one->members.items[i]->id : -1,
            second = j < other->members.count ? other->members.items[j]->id : -1;
        members[count] = first > second ? one->members.items[i] : other->members.items[j];
        *weight += node_weight(members[count]);
        i += first >= second;
        j += second >= first;
    }
    return count;
}

/* If all its members come before the other's, they share none, so their weights add up. */
static bool is_too_heavy_for(const struct group *earlier, const struct group *later) {
    return root_of(earlier)->id < later->members.items[later->members.count - 1]->id &&
           earlier->weight + later->weight > MAX_WEIGHT;
}

/* One of them becomes both, and stays where it is. */
static void merge(struct planner *p, struct group *earlier, struct group *later) {
    struct space space = earlier->space;
    if (!can_merge(earlier) || root_of(earlier)->is.per_request != root_of(later)->is.per_request ||
        is_too_heavy_for(earlier, later) || !unite_spaces(&space, later->space))
        return;
    struct node *members[earlier->members.count + later->members.count];
    int weight = 0, count = unite_members(earlier, later, members, &weight);
    if (weight > MAX_WEIGHT || !are_siblings(p, earlier, later, &space)) return;
    struct group *kept = can_wait_for(p, earlier, later)   ? later
                         : can_run_with(p, later, earlier) ? earlier
                                                           : NULL;
    if (!kept) return;
    (kept == later ? earlier : later)->merged_into = kept;
    kept->space = space;
    kept->weight = weight;
    kept->members.count = 0;
    for (int m = 0; m < count; m++) TRACE_PUSH(p->t, kept->members, members[m]);
}

/* A node that only its own group reads now need not be written. */
static void settle_writer(struct node_notes *notes, const struct node *node) {
    bool is_read_elsewhere = notes->is_result || !node_is_computed(node);
    notes->writer = survivor(notes->writer);
    for (struct use *use = notes->uses; use; use = use->next) {
        use->group = survivor(use->group);
        is_read_elsewhere |= use->group != notes->writer;
    }
    if (!is_read_elsewhere) notes->writer = NULL;
}

void planner_merge(struct planner *p) {
    struct group **groups = p->groups.items;
    int count = 0;
    if (p->unfused) return;
    for (int later = p->groups.count; later--;) {
        for (int earlier = later + 1; earlier < LESSER(later + 1 + REACH, p->groups.count); earlier++)
            if (can_merge(groups[later]) && !groups[later]->merged_into && !groups[earlier]->merged_into)
                merge(p, groups[earlier], groups[later]);
    }
    for (int id = 0; id < p->t->graph.nodes.count; id++)
        settle_writer(&p->notes[id], p->t->graph.nodes.items[id]);
    for (int i = 0; i < p->groups.count; i++)
        if (!groups[i]->merged_into) groups[count++] = groups[i];
    p->groups.count = count;
}
