/* Random programs that run at any lengths n and m, over every op. Their floats are float64. */
#pragma once

#include "tests/support/harness.h"

struct varying_form {
    const char *text;
    bool parts; /* requests of different lengths need not share a plan */
};
extern const struct varying_form varying_forms[];
extern const size_t varying_form_count;

enum { MOST_VARYING_OUTPUTS = 16 };

struct varying_program {
    uint64_t seed;
    struct text text;
    char names[MOST_VARYING_OUTPUTS][8];
    const char *outputs[MOST_VARYING_OUTPUTS], *stores[2];
    int output_count, store_count;
};

/* The catalogue must be loaded. The program stays in place, and its text is the caller's to clear. */
void varying_program_generate(struct varying_program *program, uint64_t seed);

/* One statement of that form. */
void varying_program_of_form(struct varying_program *program, uint64_t seed, const struct varying_form *form);

struct lengths {
    int64_t n, m;
};

/* All of its floats are NaN if it is `spoiled`, but for those that a batch shares. */
struct test_request varying_program_request(const struct varying_program *program, struct lengths lengths,
                                            bool spoiled);
