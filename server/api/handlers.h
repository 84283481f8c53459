/* The first stage of each route. */
#pragma once

#include "server/http/request.h"

/* about.c */
stage_fn get_health, get_readiness, get_info, list_ops, get_op;
void describe_op(struct text *out, const struct op *op);

/* openapi.c */
stage_fn get_openapi;

/* console.c. A request without a name gets the page. */
stage_fn get_console_file;

/* metrics.c */
stage_fn get_metrics;

/* sessions.c */
stage_fn put_session, post_session, get_session, list_sessions, delete_session, save_session;

/* tensors.c */
stage_fn get_tensor, list_tensors, delete_tensor;

/* upload.c. A request without a name uploads a bundle. */
stage_fn finish_upload;
bool receive_upload(struct request *req, const char *bytes, size_t length);
bool check_upload(struct request *req);

/* op_call.c, program_call.c */
stage_fn run_op, run_program;

/* explain.c */
stage_fn explain_program, explain_stored_program;

/* put_program.c, stored_programs.c */
stage_fn put_program, get_program, list_programs, delete_program, run_stored_program;
bool receive_program(struct request *req, const char *bytes, size_t length);
bool check_program(struct request *req);

/* server/jobs/ */
stage_fn put_job, get_job, get_job_result, list_jobs, delete_job;
