/* Arithmetic on scalars, which the host does for each request, and what a plan may assume of them. A *guard*
 * says that a cell has the value that it had in the trace. A plan serves the requests that pass its guards.
 */
#pragma once

#include "kernels/trace/state.h"

struct value value_from_number(struct trace *t, struct number number);
struct value value_from_int(struct trace *t, int64_t number);

/* An operand's own number: a CELL_OPERAND, CELL_EXTENT or CELL_ROOM. */
struct value scalar_of_operand(struct trace *t, struct cell cell, bool varies);

struct value scalar_apply(struct trace *t, enum formula formula, const struct value *args, int count);

struct value scalar_convert(struct trace *t, struct value scalar,
                            enum number_kind kind); /* as int or float */

struct value scalar_as_single(struct trace *t, struct value scalar); /* rounded to float32 */

/* As scalar_apply, for two whole numbers. It sees what cancels, as in (i + 4) - i. */
struct value scalar_combine(struct trace *t, enum formula formula, struct value a, struct value b);

int scalar_cell(struct trace *t, struct value scalar); /* it makes one for a constant */

/* Whether it is a whole number that differs between requests so often that plans should not depend on it. */
bool scalar_varies(struct value value);

/* The one that stands for all that guards have found equal to it. */
struct scalar *scalar_root(struct scalar *scalar);

/* Each of these adds a guard, unless the answer is the same for all requests anyway. */
int64_t scalar_guard(struct trace *t, struct value scalar);
bool scalar_decide(struct trace *t, struct value a, enum formula relation, struct value b);
int64_t scalar_bucket(struct trace *t, struct value length, enum grain grain);

/* A guard on the number itself, for want of a better way. `explain` tells of it. */
void scalar_pin(struct trace *t, struct scalar *scalar);

/* At the end. What a pinned scalar was computed from is pinned too, and a pinned length needs no padding. */
void scalars_finish(struct trace *t);
