/* Programs with answers that were worked out apart from the engine, since both back ends share its formulas.
 */
#pragma once

#include "proto/error.h"

struct op_case {
    const char *label, *program;
    const char *inputs; /* as test_request_parse reads them; typed ones are tried both inline and stored */
    const char *want;   /* the results, parted by ";", or for a refusal some words of its message */
    enum error_code refusal;
    double within; /* the relative tolerance of floats, which must otherwise be exact */
    int steps;     /* if set, how many kernels and library calls the plan has */
};

#define ULP4 .within = 4 * 0x1p-23
#define ULP4_64 .within = 4 * 0x1p-52
#define CLOSE .within = 1e-5
#define CLOSE_64 .within = 1e-12

// clang-format off
#define CASE_TABLES(X) \
    X(elementwise) X(typing) X(reduction) X(product) X(shape) X(indexing) \
    X(creation) X(order) X(loss) X(language) X(fusion) X(gradient) \
    X(discard) X(slope) X(moment) X(comparison) X(convolution) X(image) X(attention) \
    X(assignment) X(array) X(linalg) X(complex)
// clang-format on

/* Each ends with a row that has no label. */
#define AS_DECLARATION(name) extern const struct op_case name##_cases[];
CASE_TABLES(AS_DECLARATION)
