/* The steps by which a stored program becomes a call. Each that fails sets the request's error. */
#pragma once

#include "server/api/execution.h"

/* Makes an execution the request's state, with the text of the program that the request names. */
struct execution *stored_program_find(struct request *req);

/* The same for a program of the request's session that is already in hand. */
struct execution *stored_program_open(struct request *req, struct stored_program *program);

/* Gives an execution the text of the program of that name. */
bool stored_program_choose(struct execution *x, const char *name);

/* How many bytes of that text must be gone through. Once it has been parsed, a program in one string is none.
 */
size_t stored_program_weight(struct execution *x);

/* Reads that text into the execution's source. */
bool stored_program_read(struct execution *x);

/* Gives each of the call's inputs its declaration, and checks that none is missing. A rehearsal may leave out
 * those whose declarations say all. */
bool stored_program_match_inputs(struct execution *x);

/* Adds an input for each declaration that none has matched, of the declared type and without data. */
bool stored_program_list_inputs(struct execution *x);

/* With no call: parses the program, and makes operands of its declared inputs and of the tensors that it
 * names. It can be false with no error, as inputs_hold_stored can. */
bool stored_program_bind(struct execution *x);

/* Once the program and the body have been read: what the body says of the call. */
bool stored_program_read_call(struct execution *x);

/* Reads the program, and all of a call's body. */
bool stored_program_decode_call(struct execution *x);

bool declaration_read(const struct document *document, json_t *value, struct declaration *declared,
                      struct error *err);
