/* The one path of op calls, programs and stored programs: from a decoded call to its reply. */
#pragma once

#include "kernels/evaluation.h"
#include "proto/safetensors.h"
#include "server/api/bundle.h"
#include "server/api/stored_json.h"

struct input {
    const char *name;
    struct operand operand;
    const char *stored; /* the name of the stored tensor that it stands for, or NULL */
    const struct declaration *declared;
};

bool declaration_is_fixed(const struct declaration *declared); /* in its shape */

struct call_body {
    struct document document; /* without a root if the body is a program's text or holds only tensors */
    struct safetensors_header tensors;
    const char *tensor_data;
};

struct execution;

/* How `reply` is sent. A call that sets none gets a bundle. Failure is in the request's error. */
struct reply_form {
    bool (*check)(struct execution *); /* before anything runs, when it has only types */
    bool (*is_slow)(const struct execution *);
    void (*write)(struct execution *);
    stage_fn *begin; /* once the program is parsed and has its inputs, in place of execution_run; or NULL */
    size_t (*kept_bytes)(const struct execution *); /* of device memory, to reserve for `write`; or NULL */
    /* Ends a stage, which may be hurried. The bundle lasts until execution_resume. NULL drops all yields. */
    bool (*take_yield)(struct execution *, const struct bundle *);
};

/* A call that stores nothing and does not reply with its results. Its inputs may be shapes without data. */
struct rehearsal {
    stage_fn *begin;     /* once the operands are bound, in place of running anything; or NULL */
    stage_fn *end_piece; /* after each piece has run alone, with its steps timed */
    void (*release)(struct execution *);
};

struct execution {
    /* The call, which a handler fills in. */
    struct call_body body;
    struct stored_program *stored;   /* retained, or NULL */
    struct stored_json *stored_json; /* likewise */
    json_t *unmatched;               /* its declarations that no input has met yet */
    struct text built_text;
    struct program_source source;
    const char **store_names; /* in the session, for each of the source's stores */
    struct input *inputs;
    size_t input_count;
    const struct reply_form *form;
    const struct rehearsal *rehearsal; /* or NULL */
    void *context;                     /* the rehearsal's or the form's */
    bool alone;
    bool is_op_call;    /* its text is ours, so errors have no place in it */
    bool is_translated; /* from a model, so its text may be longer than a client's */

    struct request *req;
    struct known_program *parsed;  /* retained */
    struct known_program *program; /* that, or the same linked to its callees and members, and retained */
    struct operand *operands;
    struct binding *held; /* for each operand */
    int operand_count;
    bool has_member_inputs; /* which the text reaches only through a prefix */
    bool batches_stores;    /* as a trace's request */
    bool is_storing;        /* and counted as such by `parsed` */
    bool has_planned_ahead; /* without the session's turn */
    struct evaluation evaluation;
    struct job job;
    struct arena piece_arena; /* these two last until the next piece, so a loop does not grow */
    size_t piece_charge;
    int pieces_in_a_row;           /* that needed no device, since the request last gave way */
    double looked_up_at;           /* when it last did so, or asked after its client */
    struct overwrites *overwrites; /* or NULL */
    struct tensor *awaited;        /* whose gate it has waited at, or NULL */
    struct bundle reply;
    double queue_seconds, device_seconds;
    double *step_seconds; /* of a rehearsal's last piece */
};

/* Makes an empty execution the request's state. NULL with the error set. */
struct execution *execution_create(struct request *req);

/* Ends the stage that decoded the call. */
bool execution_start(struct request *req);

/* For a form's `begin`. */
stage_fn execution_run;

/* At the last piece: gives `reply` its names and types. Fails if two results would have one name. */
bool execution_describe_results(struct execution *x);

const char *execution_name_of(const struct execution *x, const char *variable,
                              int store); /* which may be -1 */

/* Binds the kept results to their names, as session_commit does. */
bool execution_commit(struct execution *x);

struct trace_request execution_trace_request(const struct execution *x);

stage_fn execution_bind;                    /* again, after it has let go of its operands */
stage_fn execution_finish;                  /* once the last piece has run */
bool execution_failed(struct execution *x); /* ends a stage with the error that is set */

/* pieces.c */
stage_fn pieces_begin, pieces_advance;
stage_fn execution_resume;                             /* after a yield */
stage_fn execution_repeat_piece, execution_next_piece; /* for a rehearsal's end_piece */
void pieces_release(struct execution *x);              /* the one that has run */

static inline struct payload execution_payload(const struct execution *x) {
    return (struct payload){x->job.payload, x->job.block ? x->job.block->address : NULL};
}

/* streamed.c: the `begin` of a call that would get a bundle. It streams if the program or the client needs
 * that. */
stage_fn streamed_begin;

/* link.c */

/* Sets `parsed` and `program`, as engine_program finds them. */
bool link_parse(struct execution *x, bool may_block);

/* Holds the stored tensors, for a program that is linked to what its calls and prefixes now mean. */
enum link_outcome { LINK_HELD, LINK_MUST_BLOCK, LINK_FAILED /* as inputs_hold_stored does */ };
enum link_outcome link_and_hold(struct execution *x, bool may_block);

/* Whether the text may reach the name by way of a prefix. */
bool link_may_reach(const struct program *program, const char *name);

/* inputs.c. Those that can fail return false with the request's error set. */

/* Makes the inputs operands of the program, and names in `held` the stored tensors that it may read. */
bool inputs_assign(struct execution *x);

/* After that: the input's operand, or NULL if the program assigns the name before it reads it. */
struct operand *inputs_operand(const struct execution *x, const struct input *input);

/* In the state of the session that also has the stored program. If that has been replaced since it was read,
 * this is false with no error, and the request must start over. */
bool inputs_hold_stored(struct execution *x);

/* Releases them, and leaves their types. They may be held again. */
void inputs_let_go(struct execution *x);

/* Once the program is linked: it has a name for each input. */
bool inputs_check_members(struct execution *x);

/* Once those are held: each input is there, and is as it was declared. */
bool inputs_check(struct execution *x);

/* stores.c */

/* Call it on a new job until it is done, with request_then_extend_again in between. A lack of room is only
 * for padding. */
enum stores_outcome { STORES_PREPARED, STORES_NOT_YET, STORES_LACK_ROOM } stores_prepare(struct execution *x);

/* Tells the payload where the kept results are: once the scheduler has made them, or by making them now, out
 * of memory that the request has reserved. */
void stores_place_soon(struct job *job);
bool stores_place_now(struct execution *x, char *payload);

bool stores_may_append(const struct execution *x);  /* in this piece or a later one */
size_t stores_new_bytes(const struct execution *x); /* that the piece would keep */

/* growth.c: on a worker, once the piece is planned. It only saves time, so it cannot fail. */
void growth_anticipate(struct execution *x);

/* overwrite.c */

/* Whether the patch can go into the tensor itself, as far as names tell. The operands must be held. */
bool overwrite_keeps_name(const struct execution *x, const struct patch *patch);

/* Once the last piece has run, and before its operands go. Sets `overwrites` if it has patches. False with
 * the request's error set. */
bool overwrite_begin(struct execution *x);

/* After any other piece, on a worker: applies its patches to the tensors that are carried, and goes on. */
stage_fn overwrite_carried;

/* Ends the stage that has made the reply. It applies the patches and commits all the stores, or none. */
stage_fn overwrite_commit;

/* After each inputs_hold_stored: whether a gate is closed. If so, it has let go of the operands, and the
 * stage ends with overwrite_then_bind_again. */
bool overwrite_bars(struct execution *x);
bool overwrite_then_bind_again(struct execution *x, stage_fn *bind);

void overwrite_release(struct execution *x);

/* call_body.c: what op calls and programs decode alike. Each returns false with the request's error set. */

/* Reads JSON or safetensors. With `may_be_text`, anything else becomes the source's text. */
bool call_read_body(struct execution *x, bool may_be_text);

/* Makes room for that many inputs, and adds the tensors of a safetensors body. */
bool call_expect_inputs(struct execution *x, size_t count);
bool call_add_input(struct execution *x, const char *name, json_t *value);
bool call_add_data(struct execution *x, const char *name, const struct span *data);

/* A list of strings, or a lone one. */
bool call_read_names(struct request *req, const struct document *document, json_t *value, const char *what,
                     struct name_list *names);

/* Checks the names that results are to be stored under. */
bool call_check_store_names(struct execution *x);
bool call_read_batch_flag(struct execution *x, const struct document *document);

/* program_call.c: reads "program", "outputs" and "store" from a program's object. */
bool call_read_program(struct execution *x, const struct document *document);
bool call_read_text(struct request *req, const struct document *document, struct text *lines,
                    struct program_source *source); /* and outputs */
bool call_read_stores(struct execution *x, const struct document *document);
bool call_read_inputs(struct execution *x);
bool call_decode_program(struct execution *x); /* all of a run's body */
