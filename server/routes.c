#include "server/api/handlers.h"
#include "server/http/router.h"
#include "server/inference/inference.h"

#define SESSION "/v1/sessions/{session}"
#define MODEL "/v2/models/{model}"
#define VERSION MODEL "/versions/{version}"
#define GIVES_TENSORS (1U << QUERY_FORMAT)
#define PROFILES (1U << QUERY_PROFILE)
#define WAITS (1U << QUERY_WAIT)
#define TAKES_BUNDLE (1U << QUERY_FORMAT | 1U << QUERY_AS)
#define TAKES_TENSOR (TAKES_BUNDLE | 1U << QUERY_DTYPE | 1U << QUERY_SHAPE | 1U << QUERY_SKIP)

const struct route routes[] = {
    {"POST", "/v1/ops/{op}", run_op, GIVES_TENSORS},
    {"POST", "/v1/run", run_program, GIVES_TENSORS, .may_stream = true},
    {"POST", SESSION "/run", run_program, GIVES_TENSORS, .may_stream = true},
    {"POST", SESSION "/ops/{op}", run_op, GIVES_TENSORS},
    {"POST", SESSION "/programs/{program}/run", run_stored_program, GIVES_TENSORS, .may_stream = true},
    {"POST", MODEL "/infer", run_model, .receive = receive_inference},
    {"POST", VERSION "/infer", run_model, .receive = receive_inference},
    {"POST", "/v1/explain", explain_program, PROFILES},
    {"POST", SESSION "/explain", explain_program, PROFILES},
    {"POST", SESSION "/programs/{program}/explain", explain_stored_program, PROFILES},
    {"PUT", SESSION "/programs/{program}", put_program, 1U << QUERY_AS, receive_program, check_program},
    {"GET", SESSION "/programs/{program}", get_program},
    {"DELETE", SESSION "/programs/{program}", delete_program},
    {"GET", SESSION "/programs", list_programs},
    {"PUT", SESSION "/jobs/{job}", put_job},
    {"GET", SESSION "/jobs/{job}", get_job, WAITS},
    {"GET", SESSION "/jobs/{job}/result", get_job_result, GIVES_TENSORS | WAITS},
    {"DELETE", SESSION "/jobs/{job}", delete_job},
    {"GET", SESSION "/jobs", list_jobs},
    {"PUT", SESSION "/tensors/{tensor}", finish_upload, TAKES_TENSOR, receive_upload, check_upload},
    {"GET", SESSION "/tensors/{tensor}", get_tensor, GIVES_TENSORS},
    {"DELETE", SESSION "/tensors/{tensor}", delete_tensor},
    {"POST", SESSION "/tensors", finish_upload, TAKES_BUNDLE, receive_upload, check_upload},
    {"PUT", SESSION "/tensors", finish_upload, TAKES_BUNDLE, receive_upload, check_upload},
    {"GET", SESSION "/tensors", list_tensors, GIVES_TENSORS},
    {"POST", SESSION "/save", save_session},
    {"PUT", "/v1/sessions/{new}", put_session},
    {"GET", SESSION, get_session},
    {"DELETE", SESSION, delete_session},
    {"POST", "/v1/sessions", post_session},
    {"GET", "/v1/sessions", list_sessions},
    {"GET", "/v1/ops", list_ops},
    {"GET", "/v1/ops/{op}", get_op},
    {"GET", "/v1/info", get_info},
    {"GET", "/metrics", get_metrics},
    {"GET", "/openapi.json", get_openapi},
    {"GET", "/healthz", get_health, .is_public = true},
    {"GET", "/readyz", get_readiness, .is_public = true},
    {"GET", MODEL, get_model_metadata},
    {"GET", VERSION, get_model_metadata},
    {"GET", MODEL "/config", get_model_config},
    {"GET", VERSION "/config", get_model_config},
    {"GET", MODEL "/ready", get_model_readiness},
    {"GET", VERSION "/ready", get_model_readiness},
    {"POST", "/v2/repository/index", list_models},
    {"GET", "/v2", get_server_metadata},
    {"GET", "/v2/health/live", get_server_liveness, .is_public = true},
    {"GET", "/v2/health/ready", get_server_readiness, .is_public = true},
    {"GET", "/", get_console_file, .is_public = true},
    {"GET", "/console/{file}", get_console_file, .is_public = true},
    {0},
};
