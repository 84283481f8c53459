/* CMocka, with the headers that it expects before it, and a check that names its row. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "proto/base.h"

#ifdef __clang_analyzer__
/* NOLINTNEXTLINE(readability-redundant-declaration): CMocka's does not say that it leaves the test */
void _fail(const char *file, int line) __attribute__((noreturn));
#define _assert_true(holds, text, file, line) ((holds) ? (void)0 : _fail(file, line))
#endif

#define EACH_ROW(row, table) for (__typeof__(&*(table)) row = (table); row < (table) + COUNT(table); row++)

#define EXPECT(label, condition)                                   \
    do {                                                           \
        if (!(condition)) fail_msg("%s: %s", (label), #condition); \
    } while (0)

#define EXPECT_TEXT(label, got, want)                                                   \
    do {                                                                                \
        if (strcmp(got, want) != 0) fail_msg("%s: got %s, not %s", (label), got, want); \
    } while (0)

/* A number from the environment. */
static inline uint64_t test_setting(const char *name, uint64_t fallback) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : fallback;
}
