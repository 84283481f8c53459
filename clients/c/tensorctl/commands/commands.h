/* The table of commands. */
#pragma once

#include "clients/c/tensorctl/base/invocation.h"

/* It runs with the client made, and with as many words as its row allows. */
typedef enum status command_function(struct invocation *in);

struct command {
    const char *name, *usage, *summary;
    command_function *run;
    size_t fewest_words, most_words;
    uint64_t flags;
    const char *examples, *notes;
    double timeout; /* unless --timeout is given */
};
extern const struct command commands[]; /* ends with a zeroed row */

command_function show_info, check_health, show_ops;
command_function list_sessions, create_session, delete_sessions, save_sessions;
command_function list_tensors, delete_tensors, put_tensors, get_tensors;
command_function run_program, run_op, run_stored, explain_program;
command_function list_programs, put_program, get_program, delete_programs, import_model;
command_function list_jobs, start_job, get_job, follow_job, delete_jobs;
command_function load_program, load_op, load_stored;
