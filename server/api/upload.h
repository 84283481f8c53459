/* What the files of an upload share. upload.c tells the body's format, and that format's reader lists the
 * tensors that are wanted. upload_tensors.c finds memory for them, has the reader fill them, and stores them.
 */
#pragma once

#include "proto/csv_matrix.h"
#include "server/api/intake.h"
#include "server/api/npz_body.h"
#include "server/api/reorder.h"

struct wanted_tensor {
    struct tensor_type type;
    bool reversed;        /* it comes in Fortran order, so `type` has its axes reversed */
    const char *elements; /* if they came as text */
};

struct upload {
    enum { SNIFFING, GATHERING_HEADER, HEADER_GATHERED, STREAMING, GATHERING_ALL } phase;
    enum format format;
    enum dtype as, dtype; /* from the query, or DT_NONE */
    size_t header_bytes;
    bool body_ended;

    struct binding *bindings;
    struct wanted_tensor *wanted; /* for each binding */
    size_t count;
    bool (*fill)(struct request *, struct upload *);

    struct safetensors_entry single;
    struct safetensors_header header;
    struct intake intake;
    struct document document;
    struct npz_body npz;
    struct csv_matrix csv;
    struct reordering reordering;
    size_t reordered; /* the bindings before this one have their axes in order */
};

/* Unless they end a stage, these return false with the request's error set. */

/* upload_tensors.c */
bool upload_expect(struct request *req, struct upload *up, size_t count);
enum dtype upload_default_float(const struct request *req);
enum dtype upload_stored_dtype(const struct request *req, const struct upload *up, enum dtype sent);

/* Ends a stage, once the tensors are listed: creates them, calls `fill`, and goes on if the body has ended.
 */
bool upload_create(struct request *req);

/* Ends a stage, once they are filled. */
bool upload_store(struct request *req);

/* The `fill` of a reader that has the elements on the host. */
bool upload_write_elements(struct request *req, struct upload *up);

/* upload_json.c and upload_csv.c. Each ends a stage that runs on a worker. */
bool upload_read_json(struct request *req);
bool upload_read_csv(struct request *req);

/* upload_binary.c. The first ends a stage once the header has come, and the second, on a worker, the body. */
bool upload_read_header(struct request *req);
bool upload_read_npz(struct request *req);

/* The type that ?dtype and ?shape give. */
bool upload_raw_type(const struct request *req, const struct upload *up, struct tensor_type *type,
                     struct error *err);
