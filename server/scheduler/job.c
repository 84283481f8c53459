#include "server/scheduler/job.h"

#include "kernels/plan/payload.h"

/* Each region's rounding is allowed for by counting a whole payload first. */
static size_t most_staged(const struct plan *plan) {
    size_t each = 0;
    for (enum region region = REGION_IN; region < REGION_SCRATCH; region++)
        each += plan->footprint[region].each;
    return 1 + (STAGING_BYTES - payload_bytes(plan) - (size_t)REGION_SCRATCH * 256) / GREATER(each, 1);
}

static bool init_kept(struct job *job, struct arena *arena, const struct plan *plan) {
    size_t count = (size_t)plan->kept_count;
    if (!(job->kept = arena_array(arena, count, sizeof(struct tensor *))) ||
        !(job->kept_types = arena_array(arena, count, sizeof *job->kept_types)) ||
        !(job->kept_addresses = arena_array(arena, count, sizeof(void *))))
        return false;
    job->kept_count = plan->kept_count;
    for (int i = 0; i < plan->results.count; i++) {
        const struct result *result = &plan->results.items[i];
        if (result->kept >= 0) job->kept_types[result->kept] = result->type;
    }
    return true;
}

bool job_init(struct job *job, struct arena *arena, const struct ready_plan *ready, struct account *account,
              int operand_count, size_t shared_bytes) {
    const struct plan *plan = &ready->plan;
    bool staged = payload_bytes(plan) <= LARGEST_STAGED_PAYLOAD;
    size_t key_bytes = sizeof *job->key + (size_t)operand_count * sizeof(void *) + shared_bytes;
    *job = (struct job){.key = arena_array(arena, key_bytes, 1),
                        .key_bytes = key_bytes,
                        .account = account,
                        .payload = staged ? arena_array(arena, payload_bytes(plan), 1) : NULL};
    if (!job->key || (staged && !job->payload)) return false;
    size_t fitting = staged ? most_staged(plan) : GREATER(LARGEST_GATHERED_BLOCK / payload_bytes(plan), 1);
    *job->key =
        (struct job_key){ready, account_tenant(account), LESSER((size_t)plan->largest_batch, fitting)};
    job->shared = (char *)job->key + key_bytes - shared_bytes;
    return init_kept(job, arena, plan);
}

size_t job_working_bytes(const struct job *job, int64_t count) {
    const struct plan *plan = &job->key->ready->plan;
    if (!count) return 0;
    return plan_region_bytes(plan, REGION_SCRATCH, count) +
           (job->block && count > 1 ? plan_region_start(plan, REGION_SCRATCH, count) : 0);
}

size_t job_unmade_bytes(const struct job *job) {
    size_t bytes = 0;
    for (int i = 0; i < job->kept_count; i++)
        if (!job->kept[i]) bytes += tensor_type_bytes(&job->kept_types[i]);
    return bytes;
}

bool job_make_kept(struct job *job) {
    for (int i = 0; i < job->kept_count; i++) {
        if (!job->kept[i]) job->kept[i] = tensor_create_reserved(job->account, &job->kept_types[i], job->err);
        if (!job->kept[i]) {
            size_t of_the_rest = job_unmade_bytes(job) - tensor_type_bytes(&job->kept_types[i]);
            account_refund(job->account, (struct charge){of_the_rest});
            return false;
        }
        job->kept_addresses[i] = job->kept[i]->address;
    }
    return true;
}
