/* Which session is the base of which. The links make trees, in which no chain has more than MAX_CHAIN
 * sessions. Threads: any that holds the lock of the sessions' registry. */
#pragma once

#include "server/sessions/session.h"

/* Whether `base` may become the base of that session, which is NULL if it does not exist yet. */
bool lineage_check(const struct session *session, const struct session *base, struct error *err);

/* After that check, and with the session's lock held for writing if another thread can reach it. A NULL base
 * removes the link. */
void lineage_link(struct session *session, struct session *base);

/* How many sessions have it as their base. */
int lineage_heirs(const struct session *session);
