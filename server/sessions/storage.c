#include "server/sessions/storage.h"

#define LEAST_SPARE ((size_t)256)
#define LARGEST_DOUBLED MIB
#define RANGE_STEP (64 * MIB) /* the spare room of a range, which has no move to pay off */

/* Below this size, the rest of a range's last granule is a waste that no limit counts. */
#define SMALL_RANGE (16 * RANGE_GRANULE)
enum { MOST_RANGES_FOR_SMALL = 512, MOST_RANGES_FOR_FULL_SPAN = 128 };

static atomic_int ranges; /* in the process, whose addresses they use up */

static size_t most_spare(size_t bytes) {
    return bytes < LARGEST_DOUBLED ? GREATER(bytes, LEAST_SPARE) : bytes / 8;
}

static size_t choose_spare(const struct growth *growth, bool in_range, size_t affordable) {
    size_t most = most_spare(growth->bytes),
           wanted = growth->wanted_room - LESSER(growth->wanted_room, growth->bytes);
    return LESSER(LESSER(in_range ? GREATER(RANGE_STEP, wanted) : most, most), affordable);
}

/* What spare room may take, for a storage that replaces a charge of `superseded`. */
static size_t affordable_spare(const struct growth *growth) {
    return account_leeway(growth->purse->account, growth->bytes, growth->superseded);
}

/* Whatever is not a range can be copied unless its account is near a limit. */
static bool suits_range(const struct account *account, size_t bytes, size_t always_from) {
    return bytes && (bytes >= always_from || bytes >= account_tightest_limit(account) / NEAR_LIMIT_DIVISOR) &&
           (bytes >= SMALL_RANGE || ranges < MOST_RANGES_FOR_SMALL);
}

/* All that it could ever need, while addresses are plenty. A shorter span is outgrown early enough to move.
 */
static size_t choose_span(const struct account *account, size_t bytes) {
    while (account->parent) account = account->parent;
    size_t all = LESSER(account->limit, 2 * account->backend->free_memory);
    size_t span = ranges < MOST_RANGES_FOR_FULL_SPAN || bytes >= all / 64 ? GREATER(all, bytes) : 16 * bytes;
    return ROUND_UP(span, RANGE_GRANULE);
}

/* A plain allocation serves where the device has no range to give. */
static bool allocate(struct storage *storage, bool as_range, struct error *err) {
    struct backend *backend = storage->account->backend;
    size_t bytes = storage->size.charged;
    if (as_range)
        storage->range = backend->vtable->open_range(backend, choose_span(storage->account, bytes), bytes);
    if (!storage->range)
        return !bytes || backend->vtable->alloc(backend, bytes, (void **)&storage->address, err);
    storage->address = storage->range->address;
    ranges++;
    return true;
}

static struct storage *create_reserved(struct account *account, size_t bytes, bool as_range,
                                       struct error *err) {
    struct storage *storage = host_alloc(sizeof *storage);
    if (!storage) {
        account_refund(account, (struct charge){bytes});
        return (void)error_no_memory(err), NULL;
    }
    *storage = (struct storage){account_retain(account),
                                .size_lock = PTHREAD_MUTEX_INITIALIZER,
                                {bytes, bytes},
                                PTHREAD_MUTEX_INITIALIZER};
    return allocate(storage, as_range, err) ? storage : (storage_destroy(storage), NULL);
}

struct storage *storage_create_reserved(struct account *account, size_t bytes, struct error *err) {
    return create_reserved(account, bytes, suits_range(account, bytes, account->backend->slow_to_move), err);
}

void storage_destroy(struct storage *storage) {
    if (!storage) return;
    struct backend *backend = storage->account->backend;
    if (storage->range) {
        backend->vtable->close_range(backend, storage->range);
        ranges--;
    } else if (storage->address) {
        backend->vtable->free(backend, storage->address);
    }
    account_refund(storage->account, (struct charge){storage->size.charged});
    account_release(storage->account);
    free(storage);
}

/* Spare room is never waited for: it is dropped if it does not fit at once. */
static bool pay(struct purse *purse, size_t needed, size_t *spare, struct error *err) {
    if (*spare && purse_pay(purse, needed + *spare, &(struct error){0})) return true;
    *spare = 0;
    return purse_pay(purse, needed, err);
}

/* A session's limit may have been lowered since its tensor was made, and still it has to take appends. */
static bool pay_for_move(const struct growth *growth, size_t *spare, struct error *err) {
    size_t hoped = *spare;
    if (pay(growth->purse, growth->bytes, spare, err)) return true;
    if (!err->code || !purse_excuse(growth->purse, growth->superseded)) return false;
    err->code = ERR_NONE;
    *spare = hoped;
    return pay(growth->purse, growth->bytes, spare, err);
}

static bool resize_range(struct storage *storage, size_t room, struct error *err) {
    struct backend *backend = storage->account->backend;
    if (room != storage->size.room && !backend->vtable->resize_range(backend, storage->range, room, err))
        return false;
    storage->size.room = room;
    return true;
}

struct storage *storage_create_copy(const struct storage *source, const struct growth *growth,
                                    struct error *err) {
    struct account *account = growth->purse->account;
    struct backend *backend = account->backend;
    bool as_range = suits_range(account, growth->bytes, SMALL_RANGE);
    size_t spare = choose_spare(growth, as_range, affordable_spare(growth));
    if (!pay_for_move(growth, &spare, err)) return NULL;
    size_t charged = growth->bytes + spare;
    struct storage *storage = create_reserved(account, charged, as_range, err);
    bool ok = storage &&
              (!charged || backend->vtable->copy(backend, storage->address, source->address, growth->kept,
                                                 charged - growth->kept, err)) &&
              (!storage->range || resize_range(storage, ROUND_UP(charged, RANGE_GRANULE), err));
    return ok ? storage : (storage_destroy(storage), NULL);
}

/* A wish that cannot be met must not make every append slow. */
static bool can_grant_wish(const struct storage *storage, const struct growth *growth) {
    size_t wanted = growth->wanted_room;
    return wanted > storage->size.room && wanted <= growth->bytes + most_spare(growth->bytes) &&
           (!storage->range || wanted <= storage->range->span) &&
           account_leeway(storage->account, wanted, storage->range ? storage->size.charged : 0);
}

enum growth_outcome storage_grow(struct storage *storage, const struct growth *growth, struct error *err) {
    size_t before = storage->size.charged;
    if (growth->bytes <= before && !can_grant_wish(storage, growth)) return GROWN;
    if (!storage->range || growth->bytes > storage->range->span) return MUST_MOVE;

    size_t least = GREATER(growth->bytes, before);
    size_t hoped =
        LESSER(growth->bytes + choose_spare(growth, true, affordable_spare(growth)), storage->range->span);
    size_t spare = hoped - LESSER(hoped, least);
    if (!growth->may_block && least + spare > storage->size.room) return NOT_GROWN;
    if (!pay(growth->purse, least - before, &spare, err)) return NOT_GROWN;
    size_t charged = least + spare;
    if (charged > storage->size.room && !resize_range(storage, ROUND_UP(charged, RANGE_GRANULE), err)) {
        account_refund(storage->account, (struct charge){charged - before});
        return NOT_GROWN;
    }
    storage->size.charged = charged;
    return GROWN;
}

void storage_shrink(struct storage *storage, struct storage_size size) {
    if (size.charged == storage->size.charged) return;
    resize_range(storage, size.room, &(struct error){0});
    account_refund(storage->account, (struct charge){storage->size.charged - size.charged});
    storage->size = size;
}
