/* What this process may use of its machine, and the time. */
#pragma once

#include "proto/base.h"

#include <time.h>

int machine_cores(void);

/* Whether a thread may wait briefly by spinning, without keeping others from a core. */
bool machine_has_cores_to_spin(void);

/* Of spinning after work, in which a lone client's next request comes. Being woken takes longer than a small
 * kernel. */
#define LINGER_SECONDS 500e-6

/* Bytes of RAM, or the container's limit if that is less. */
size_t machine_memory(void);

/* Seconds on the monotonic clock. */
double clock_now(void);

/* The time of day after so many seconds, as a timed wait takes it. */
struct timespec clock_after(double seconds);
