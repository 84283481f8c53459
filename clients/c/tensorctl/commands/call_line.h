/* The call that a command line describes. */
#pragma once

#include "clients/c/tensorctl/base/invocation.h"

struct call_line {
    tensord_call *call;
    const char *session;
    const char *program, *stored_name; /* whichever it has */
};

/* Each takes the words that say what to run, and leaves the inputs. */
struct call_line call_line_of_program(struct invocation *in);
struct call_line call_line_of_op(struct invocation *in);
struct call_line call_line_of_stored(struct invocation *in);
struct call_line call_line_of_program_or_stored(struct invocation *in); /* as --stored says */

/* Ends the command with the client's error, and shows its place in the program. */
noreturn void call_line_fail(const struct invocation *in, const struct call_line *line);
