#include "server/sessions/lineage.h"

#include "proto/machine.h"

int lineage_heirs(const struct session *session) {
    return session->descendants[0];
}

/* The length of the longest chain that ends at it. */
static int generations(const struct session *session) {
    int count = 1;
    while (session && count < MAX_CHAIN && session->descendants[count - 1]) count++;
    return count;
}

bool lineage_check(const struct session *session, const struct session *base, struct error *err) {
    int length = generations(session);
    for (const struct session *above = base; above; above = above->base, length++)
        if (above == session)
            return error_set(err, ERR_ARGUMENT, "with the base '%s', session '%s' would be its own base",
                             base->name, session->name);
    return length <= MAX_CHAIN ||
           error_set(err, ERR_ARGUMENT,
                     "the base '%s' would make a chain of %d sessions, and the limit is %d", base->name,
                     length, MAX_CHAIN);
}

/* Adds the session and its descendants to the counts of all its bases, or with -1 takes them away. */
static void count_above(const struct session *session, int sign) {
    int distance = 0;
    for (struct session *above = session->base; above; above = above->base, distance++) {
        above->descendants[distance] += sign;
        for (int further = distance + 1; further < MAX_CHAIN - 1; further++)
            above->descendants[further] += sign * session->descendants[further - distance - 1];
    }
}

void lineage_link(struct session *session, struct session *base) {
    if (base == session->base) return;
    if (session->base) session->base->last_used = clock_now(); /* to be a base is to be in use */
    count_above(session, -1);
    session->base = base;
    count_above(session, 1);
    session_restamp(session);
    session->version++;
}
