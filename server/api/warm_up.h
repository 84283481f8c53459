/* Plans and compiles stored programs before anyone calls them, one at a time and on a thread of its own. A
 * program whose inputs may vary in shape, or that does not trace yet, is left to its first caller. Threads:
 * any. */
#pragma once

#include "server/service/service.h"

/* Sets service->warm_up. A service without one warms nothing up. */
bool warm_up_start(struct service *service, struct error *err);

/* Once the service drains. Waits for the program that is in hand. */
void warm_up_stop(struct service *service);

void warm_up_program(struct service *service, struct tenant *tenant, struct session *session,
                     const char *name);

/* These two go as far as the cache of plans has room: a session's own programs, and all that were restored.
 */
void warm_up_session(struct service *service, struct tenant *tenant, struct session *session);
void warm_up_all(struct service *service);

/* Compiles what a sketch would need. It retains the sketch. */
void warm_up_kernels(struct service *service, struct ready_plan *sketch);
