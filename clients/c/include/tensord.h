/* A client of the tensord daemon, for C99 and C++. Build with `pkg-config --cflags --libs tensord`.
 *
 * A function that takes a client fails by returning false or NULL, and tensord_last_error then says why.
 * Nothing is printed or retried.
 *
 * Arguments are copied, or used only until the function returns, unless its comment says otherwise. What a
 * function returns is the caller's to destroy, unless it is const. Destroying NULL is harmless.
 *
 * A client is one connection, and serves one thread at a time: give each thread its own, and the daemon
 * batches their requests. Any number of threads may run a finished call, or read a bundle. Every request
 * blocks until its reply has come. */
#ifndef TENSORD_H
#define TENSORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Clients ---- */

typedef struct tensord_client tensord_client;

/* `url` is like "https://gpu.example:8642"; the scheme defaults to http, and NULL means localhost:8642.
 * Nothing is sent yet, and a bad URL fails each request. Returns NULL only without memory. */
tensord_client *tensord_client_create(const char *url);
void tensord_client_destroy(tensord_client *client);

/* The key to send, or NULL for none. */
bool tensord_set_key(tensord_client *client, const char *key);

/* A PEM file of the certificates to trust for https, or NULL for the system's. */
bool tensord_set_ca_file(tensord_client *client, const char *path);

/* Bounds each whole request. With 0, the default, only connecting is bounded, to 10 seconds. */
void tensord_set_timeout(tensord_client *client, double seconds);

/* Called on the requesting thread as bytes move: those sent by a put, or those received by any other request.
 * `total` is 0 while unknown. Returning false cancels the request. It must not use the client. */
typedef bool tensord_progress(void *context, uint64_t done, uint64_t total);
void tensord_set_progress(tensord_client *client, tensord_progress *progress, void *context);

/* Later versions may add members at the end. */
struct tensord_error {
    /* One of the daemon's codes, such as "shape_mismatch", or of the library's: "invalid_call" (nothing was
     * sent), "connection_failed", "no_reply" (the timeout passed), "bad_reply", "file_failed", "cancelled"
     * and "no_memory". After those that follow a send, the daemon may or may not have done what was asked. */
    const char *code;
    const char *detail; /* for people; printable ASCII */
    int status;         /* of the HTTP reply or the stream's error, or 0 without one */
    int line, column;   /* in the program, from 1, with columns in bytes; or 0 */
};

/* The latest failure, which lasts until the client's next. Its strings are never NULL. */
const struct tensord_error *tensord_last_error(const tensord_client *client);

/* For routes with no function here, such as GET /v1/info. `json` may be NULL. Returns the text of a
 * successful reply, which the caller frees with free(). */
char *tensord_request(tensord_client *client, const char *method, const char *path, const char *json);

/* ---- Sessions ---- */

/* Creates the session, or finds it. It stays until it is deleted. */
bool tensord_session_create(tensord_client *client, const char *session);

/* The same, and at one stroke gives it this base, or with NULL none. A session sees the tensors and programs
 * of its base wherever it has no such name itself. */
bool tensord_session_set_base(tensord_client *client, const char *session, const char *base);

/* NULL, or what the daemon warned of in the latest call of those two: that the session's earlier save did not
 * load, so its data is missing. It is printable ASCII, and lasts until the next such call. */
const char *tensord_session_warning(const tensord_client *client);

/* Each creates one that expires when idle, and returns its random name, which the caller frees with free().
 */
char *tensord_session_create_temporary(tensord_client *client);
char *tensord_session_create_temporary_on(tensord_client *client, const char *base);

bool tensord_session_save(tensord_client *client, const char *session);
bool tensord_session_delete(tensord_client *client, const char *session);

/* ---- Tensors ---- */

#define TENSORD_MAX_RANK 8

struct tensord_tensor {
    const char *name;
    const char *dtype; /* such as "float32" */
    int rank;
    int64_t shape[TENSORD_MAX_RANK];
    const void *data; /* row-major and little-endian; in a bundle, aligned for its dtype */
    size_t bytes;     /* of the data; it must be what the dtype and shape need */
};

/* Tensors from the daemon, which last as long as their bundle. A call's are in the order of its outputs, but
 * those that it also stores come first. Asking for one that is not there gives NULL. */
typedef struct tensord_bundle tensord_bundle;
size_t tensord_bundle_count(const tensord_bundle *bundle);
const struct tensord_tensor *tensord_bundle_at(const tensord_bundle *bundle, size_t index);
const struct tensord_tensor *tensord_bundle_find(const tensord_bundle *bundle, const char *name);
void tensord_bundle_destroy(tensord_bundle *bundle);

/* Stores all the tensors under their names, or none. */
bool tensord_put(tensord_client *client, const char *session, const struct tensord_tensor *tensors,
                 size_t count);

/* The named tensor, or with NULL all of the session's own. */
tensord_bundle *tensord_get(tensord_client *client, const char *session, const char *name);

/* The session's own tensors, with `data` NULL and `bytes` as on the device. */
tensord_bundle *tensord_list(tensord_client *client, const char *session);

bool tensord_delete(tensord_client *client, const char *session, const char *name);

/* Streams the rest of a file or pipe, in npy, npz, safetensors or JSON. With `name` NULL it is a bundle.
 * `query` is NULL, or as in "as=float16" to convert, as in "dtype=uint8&shape=2,3" for raw elements, or
 * "format=csv". */
bool tensord_put_file(tensord_client *client, const char *session, const char *name, const char *query,
                      FILE *file);

/* Streams the tensor into the file and flushes it. `format` is "npy", "npz", "safetensors", "json", "csv" or
 * "raw"; with `name` NULL, "safetensors" or "npz" gives the whole session. A refusal writes nothing, but a
 * broken connection may leave a part. */
bool tensord_get_file(tensord_client *client, const char *session, const char *name, const char *format,
                      FILE *file);

/* ---- Calls ---- */

/* What to run, and on what. Building one needs no checks: its first fault is kept, and fails tensord_run.
 * That goes for the NULL which these three return without memory, too. */
typedef struct tensord_call tensord_call;
tensord_call *tensord_call_program(const char *text);
tensord_call *tensord_call_op(const char *name);
tensord_call *tensord_call_stored(const char *name);
void tensord_call_destroy(tensord_call *call);

/* Adds an input, which travels in binary. Its data is borrowed, and read anew by each run. */
void tensord_call_add_tensor(tensord_call *call, const struct tensord_tensor *tensor);

/* Adds an input or an op's parameter in JSON: "3", "[1, 2]", or "\"db\"" for a stored tensor. */
void tensord_call_add_json(tensord_call *call, const char *name, const char *json);

/* Asks a program for this variable, in place of those that its last statement assigns. */
void tensord_call_add_output(tensord_call *call, const char *variable);

/* Keeps a result in the session as `name`. With `variable` NULL, that is the program's variable of the same
 * name, or the op's next output. */
void tensord_call_add_store(tensord_call *call, const char *name, const char *variable);

/* With false, the call runs alone, and so gives the same bits each time. */
void tensord_call_set_batch(tensord_call *call, bool batch);

/* Returns the outputs, and drops any yields. `session` may be NULL if the call uses nothing stored. */
tensord_bundle *tensord_run(tensord_client *client, const char *session, const tensord_call *call);

/* Called on the requesting thread with what a program has yielded, which lasts until it returns. Returning
 * false fails the request as "cancelled". It must not use the client. */
typedef bool tensord_yielded(void *context, const tensord_bundle *values);

/* Like tensord_run, and calls `yielded` for each yield as it comes. Cancelling stops the program with nothing
 * stored, unless it has already ended. */
tensord_bundle *tensord_stream(tensord_client *client, const char *session, const tensord_call *call,
                               tensord_yielded *yielded, void *context);

/* Returns the plan of a program or a stored one, as JSON that the caller frees with free(). Nothing is
 * stored. A JSON input may be only a type, as in "{\"dtype\": \"float32\", \"shape\": [8, 3]}". With
 * `profile` the program runs, on zeros for such inputs, and each step is timed. */
char *tensord_explain(tensord_client *client, const char *session, const tensord_call *call, bool profile);

/* Stores a program for tensord_call_stored. Its JSON inputs are declarations: "{}" for a scalar, or as in
 * "{\"dtype\": \"float32\", \"shape\": [-1]}". */
bool tensord_program_put(tensord_client *client, const char *session, const char *name,
                         const tensord_call *program);
bool tensord_program_delete(tensord_client *client, const char *session, const char *name);

/* Makes an ONNX file a stored program, with its weights in `dtype` unless that is NULL. Each file of external
 * data beside it goes up first, as a tensor of its name that is then deleted. Progress counts them all. */
bool tensord_model_import(tensord_client *client, const char *session, const char *name, const char *path,
                          const char *dtype);

/* ---- Jobs ---- */

/* Starts a program or a stored one, which then needs no connection. The name is taken until it is deleted. */
bool tensord_job_start(tensord_client *client, const char *session, const char *name,
                       const tensord_call *call);

/* Returns true once the job has ended, well or not. The client's timeout bounds the whole wait, and a wait
 * that fails leaves the job running. `yielded` may be NULL. It hears the job's progress when that has
 * changed, up to five times a second, so it may miss yields, but not the last. */
bool tensord_job_wait(tensord_client *client, const char *session, const char *name, tensord_yielded *yielded,
                      void *context);

/* Returns the outputs, or fails with the job's error. Before its end that is a "conflict". */
tensord_bundle *tensord_job_result(tensord_client *client, const char *session, const char *name);

/* Stops it with nothing stored, or frees its result. */
bool tensord_job_delete(tensord_client *client, const char *session, const char *name);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
