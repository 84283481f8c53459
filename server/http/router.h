/* From a request's head to its route, its names and its formats. */
#pragma once

#include "server/http/request.h"

#define MODEL_VERSION "1" /* a stored program has no history, so every model has this one version */

/* The last has no method. */
extern const struct route routes[];

size_t router_route_count(void);

/* Whether it lies under /v2, where errors have the Open Inference Protocol's form. */
bool is_inference_path(const char *path);

/* Finds the route, who calls it, and what they name. False with the request's error set. */
bool router_match(struct request *req);

/* formats.c: reads Content-Type, Accept and ?format=. */
bool formats_negotiate(struct request *req);

/* guard.c. The first two return false with the request's error set. */
bool guard_admits_page(struct request *req); /* the Host and Origin rules */
bool guard_identify(struct request *req);    /* sets the tenant */
void guard_add_headers(struct request *req);
extern const struct route preflight_route;

/* journal.c */
void journal_open(struct request *req, const char *method, const char *path);
void journal_close(const struct request *req, bool answered);
void journal_close_job(const struct request *run, const char *session, const char *name,
                       const struct error *err);
