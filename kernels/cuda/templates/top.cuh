/* A warp passes over its chunk and keeps the k least keys, sorted across its lanes. Few keys beat the worst
 * of those, so most stretches cost a comparison for each key and one vote. */
#include "kernels/cuda/templates/group.cuh"

/* The position counts from the start of the chunk, and settles ties. */
struct Ranked {
    Key key;
    uint32_t position;
};

SHARED Ranked nobody() {
    return {~(Key)0, ~0U};
}

SHARED bool precedes(Ranked a, Ranked b) {
    return a.key < b.key || (a.key == b.key && a.position < b.position);
}

SHARED Ranked from_lane(Ranked ranked, int lane) {
    return {__shfl_sync(WHOLE_WARP, ranked.key, lane), __shfl_sync(WHOLE_WARP, ranked.position, lane)};
}

struct Ranking {
    Ranked own;   /* whose rank is the lane's number */
    Ranked worst; /* of rank k - 1 */
    int k;
};

SHARED void insert(Ranking &ranking, Ranked entrant) {
    int lane = lane_number();
    Ranked above = from_lane(ranking.own, (lane + WARP - 1) % WARP);
    if (precedes(entrant, ranking.own)) ranking.own = lane && precedes(entrant, above) ? above : entrant;
    ranking.worst = from_lane(ranking.own, ranking.k - 1);
}

SHARED void rank_keys(Ranking &ranking, const Stretch &each, const Key *keys, uint32_t stretch_start) {
    uint32_t pending = 0; /* a bit for each of the lane's keys that may enter */
    UNROLL for (int i = 0; i < Stretch::COUNT; i++) pending |=
        (each.live[i / WIDTH] && keys[i] <= ranking.worst.key) << i;
    for (; __any_sync(WHOLE_WARP, pending); pending &= pending - 1) {
        Ranked own = nobody();
        UNROLL for (int i = Stretch::COUNT - 1; i >= 0; i--) {
            if (pending >> i & 1) own = {keys[i], stretch_start + start_in_stretch(i / WIDTH) + i % WIDTH};
        }
        while (uint32_t entrants = __ballot_sync(WHOLE_WARP, precedes(own, ranking.worst))) {
            int lane = __ffs(entrants) - 1;
            insert(ranking, from_lane(own, lane));
            if (lane == lane_number()) own = nobody();
        }
    }
}

template <uint64_t STRIDES>
SHARED void store_ranking(const Ranking &ranking, const Share &share, const Access &access) {
    int64_t *out = (int64_t *)access.base +
                   (offset<STRIDES>(share.row.at[0], 0, access) + share.chunk * (Index)access.step);
    if (lane_number() < ranking.k) out[lane_number()] = (int64_t)share.first + ranking.own.position;
}

KERNEL {
    take_turn();
    Share share = group_share(args);
    auto [row, chunk, first, end] = share;
    if (!row.live[0]) return;
    Ranking ranking = {nobody(), nobody(), (int)args.k};
    BEFORE_LOOP
    _Pragma("unroll 1") for (; first < end; first += STRETCH) {
        Stretch each = stretch_fragment(args, row, first, end);
        IN_LOOP
    }
    AFTER_LOOP
}
