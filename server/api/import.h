/* The import of an ONNX model. import_body.c decodes it as it comes, and streams its weights to the device.
 * import.c then translates it, gets its other tensors, and stores all at one stroke. */
#pragma once

#include "proto/onnx/decoder.h"
#include "server/api/intake.h"
#include "server/http/request.h"

struct import {
    enum dtype as; /* or DT_NONE */
    struct attempt attempt;
    struct onnx_decoder *decoder;
    struct onnx_sink sink;
    size_t received;
    const char *unread; /* of the body, while a weight waits for memory */
    size_t unread_length;

    struct onnx_tensor *weight; /* that is being filled, by what follows */
    struct safetensors_entry entry;
    struct binding binding;
    struct intake intake;

    struct onnx_model *model;
    struct binding *files; /* for each of the model's tensors: its external data, if it has any */
    struct binding *weights;
    size_t weight_count;
};

/* Unless they end a stage, these return false with the request's error set. */

/* import_body.c */
bool import_begin(struct request *req); /* makes it the request's state */
bool import_receive(struct request *req, const char *bytes, size_t length);
bool import_check_length(struct request *req, size_t length);

/* Makes the weight's tensor out of reserved memory, and aims the intake at it. */
bool import_create_weight(struct request *req, struct import *im, struct onnx_tensor *weight);

/* import.c. Ends a stage, once the body has ended. */
stage_fn import_finish;

/* import_external.c, on a worker */

/* Holds the tensors that stand for the model's files, and gives small tensors their elements. */
bool import_open_files(struct request *req, struct import *im);
bool import_copy_external(struct request *req, struct import *im, int nth); /* to the intake */
void import_close_files(struct import *im);

/* put_program.c */

/* Parses a translated program, and declares the inputs that it does not read to be ignored. */
bool put_program_complete(struct request *req, json_t *program);

bool put_program_reply(struct request *req);             /* before storing, after which nothing may fail */
void put_program_end(struct request *req, bool existed); /* after it */
