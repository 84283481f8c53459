/* What the daemon says of itself: its health, its limits and its ops. */
#include "kernels/graph/window.h"
#include "server/api/handlers.h"

#include "proto/json_tensor.h"

#include <string.h>

bool get_health(struct request *req) {
    const struct error *loss = scheduler_lost(req->service->scheduler);
    if (loss) return request_fail(req, ERR_UNAVAILABLE, "%s", loss->message);
    return reply_take_json(req, MHD_HTTP_OK, json_pack("{ss}", "status", "ok"));
}

bool get_readiness(struct request *req) {
    return !service_is_ready(req->service, &req->err) || get_health(req);
}

static json_t *describe_limits(const struct config *config) {
    const struct {
        const char *name;
        double value;
    } limits[] = {
        {"json_body_bytes", MAX_JSON_BODY},
        {"json_structure_bytes", MAX_JSON_STRUCTURE},
        {"bundle_structure_bytes", MAX_BUNDLE_STRUCTURE},
        {"json_reply_elements", MAX_JSON_ELEMENTS},
        {"binary_body_bytes", (double)config->memory_limit},
        {"program_text_bytes", MAX_SENT_TEXT},
        {"program_nesting", MAX_NESTING},
        {"program_block_nesting", MAX_BLOCK_NESTING},
        {"program_operations", MAX_OPERATIONS},
        {"program_new_kernels", MAX_NEW_KERNELS},
        {"program_counted_masks", MAX_QUESTIONS},
        {"program_carried_values", MOST_CARRIED},
        {"program_callees", MOST_CALLEES},
        {"window_steps", MAX_WINDOW_STEPS},
        {"session_tensors", MAX_SESSION_TENSORS},
        {"session_programs", MAX_SESSION_PROGRAMS},
        {"session_jobs", MAX_SESSION_JOBS},
        {"session_chain", MAX_CHAIN},
        {"session_name_characters", MAX_SESSION_NAME},
        {"slowest_bytes_per_second", SLOWEST_BYTES_PER_SECOND},
        {"work_seconds", MAX_WORK_SECONDS},
        {"request_timeout_seconds", config->request_timeout},
        {"job_timeout_seconds", config->job_timeout},
        {"tenant_memory_bytes", (double)config->tenant_memory_limit},
        {"host_memory_bytes", (double)config->host_memory_limit},
        {"batch", config->max_batch},
        {"queue", config->max_queue},
        {"queue_wait_seconds", config->max_queue_wait},
        {"sessions", config->max_sessions},
        {"connections", config->max_connections},
    };
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT(limits); i++)
        if (json_object_set_new(object, limits[i].name, json_plain_number(limits[i].value)))
            return json_decref(object), NULL;
    return object;
}

bool get_info(struct request *req) {
    const struct service *service = req->service;
    const struct account *own =
        req->tenant->sessions.account; /* other tenants' use is not this one's to see */
    return reply_take_json(req, MHD_HTTP_OK,
                           json_pack("{ss ss s{ssss} s{sIsI} so}", "version", TENSORD_VERSION, "instance",
                                     service->instance, "device", "kind", service->backend->kind, "name",
                                     service->backend->name, "memory", "used", (json_int_t)own->used, "limit",
                                     (json_int_t)LESSER(own->limit, service->memory->limit), "limits",
                                     describe_limits(&service->config)));
}

static void write_default(struct text *out, const char *python) {
    if (*python == '\'')
        text_printf(out, "\"%.*s\"", (int)strlen(python) - 2, python + 1);
    else
        text_put(out, *python == 'N' ? "null" : *python == 'T' ? "true" : *python == 'F' ? "false" : python);
}

void describe_op(struct text *out, const struct op *op) {
    text_printf(out, "{\"name\":\"%s\",\"group\":\"%s\",\"summary\":\"", op->row.name, op->group);
    for (const char *c = op->row.summary; *c; c++) text_printf(out, *c == '"' ? "\\%c" : "%c", *c);
    text_put(out, "\",\"parameters\":[");
    for (const struct parameter *p = op->parameters; p < op->parameters + op->parameter_count; p++) {
        text_printf(out, "%s{\"name\":\"%s\",\"type\":\"%s\",\"required\":%s", p == op->parameters ? "" : ",",
                    p->name, parameter_type_name(p->type), p->fallback ? "false,\"default\":" : "true");
        if (p->fallback) write_default(out, p->fallback);
        text_put(out, "}");
    }
    text_put(out, "],\"outputs\":[");
    for (int i = 0; i < op->output_count; i++) text_printf(out, "%s\"%s\"", i ? "," : "", op->outputs[i]);
    text_printf(out, "],\"example\":%s}", op->row.example);
}

bool list_ops(struct request *req) {
    struct text out = {0};
    for (int i = 0; i < catalogue_count(); i++) {
        if (!op_is_public(catalogue_op(i))) continue;
        text_put(&out, out.length ? ",\n" : "{\"ops\":[\n");
        describe_op(&out, catalogue_op(i));
    }
    text_put(&out, "\n]}");
    return reply_take_json_text(req, MHD_HTTP_OK, &out);
}

bool get_op(struct request *req) {
    struct text out = {0};
    const struct op *op = catalogue_find_public(req->name, ERR_NOT_FOUND, &req->err);
    if (!op) return true;
    describe_op(&out, op);
    return reply_take_json_text(req, MHD_HTTP_OK, &out);
}
