/* Places and counts, which only the daemon makes, as ops that a test's programs may call:
 *
 *   fetch(place, dtype, shape, short_axes = 0)
 *   deposit(x, place, then)
 *   append_to(x, place, shape)
 *   counted_attention(q, k, v, mask, causal, scale, query_count, key_count, fill = -inf) */
#pragma once

#include "tests/support/harness.h"

/* Once, after a harness is opened and before any program is run. */
void test_places_add_ops(void);

/* A copy of the bytes in an allocation of just their size. Free it through the back end. */
void *test_upload(struct harness *harness, const void *host, size_t bytes);

struct test_tensor test_place(const void *address, const struct shape *extents);
struct test_tensor test_count(int64_t count);
