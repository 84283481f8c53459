/* An ONNX model as it is decoded: the parts of onnx.proto that bear on what it computes, in one arena.
 *
 * Strings are never NULL, and an absent one is empty. Names are UTF-8 without NUL. The decoder checks each
 * message by itself; whether names resolve and ops exist is for the translator to find. */
#pragma once

#include "proto/attempt.h"
#include "proto/shape.h"

enum {
    ONNX_MAX_NESTING = 32,     /* of subgraphs, below the main graph or a function */
    ONNX_SMALL_ELEMENTS = 1024 /* a tensor of at most so many stays on the host */
};

typedef VECTOR(const char *) onnx_strings;
typedef VECTOR(int64_t) onnx_ints;

/* Of TensorProto.DataType: the dtype, or DT_NONE if there is none like it, and the name for messages. */
enum dtype onnx_dtype(int64_t data_type);
const char *onnx_data_type_name(int64_t data_type);

/* An initializer, or the value of an attribute. */
struct onnx_tensor {
    const char *name; /* in the file */
    int64_t data_type;
    struct tensor_type type; /* as in the file. A dtype or rank that no tensor can have fails the decoding. */
    const void *elements;    /* of `type`, packed and aligned, if it is small; otherwise NULL */

    /* The session's tensor that it may become. */
    const char *stored_name; /* valid, distinct, and the same at each import; it begins with "MODEL." */
    enum dtype stored_dtype; /* `?as=` for floats. The translator may change it if there are `elements`. */
    bool is_wanted;          /* set by the translator if its text reads `stored_name`; the rest are dropped */
    bool is_turned;          /* set by it too: the stored tensor has `turned_axis` last */
    int turned_axis;

    /* The importer's own. */
    const char *location; /* of external data, or NULL */
    int64_t offset;
    void *weight;
};

enum onnx_attribute_kind { /* numbered as AttributeProto.AttributeType */
                           ONNX_UNDEFINED,
                           ONNX_FLOAT,
                           ONNX_INT,
                           ONNX_STRING,
                           ONNX_TENSOR,
                           ONNX_GRAPH,
                           ONNX_FLOATS,
                           ONNX_INTS,
                           ONNX_STRINGS,
                           ONNX_TENSORS,
                           ONNX_GRAPHS,
                           ONNX_SPARSE_TENSOR, /* of this and those below, only the kind is kept */
                           ONNX_SPARSE_TENSORS,
                           ONNX_TYPE,
                           ONNX_TYPES
};

struct onnx_attribute {
    const char *name;
    const char *reference; /* in a function: the attribute of the call that gives the value, or empty */
    int64_t kind;          /* an onnx_attribute_kind */
    float f;
    int64_t i;
    const char *s;         /* any bytes, up to the first NUL */
    struct onnx_tensor *t; /* not NULL if the kind says so and there is no reference; likewise `g` */
    struct onnx_graph *g;
    VECTOR(float) floats;
    onnx_ints ints;
    onnx_strings strings;
    VECTOR(struct onnx_tensor *) tensors;
    VECTOR(struct onnx_graph *) graphs;
};

struct onnx_node {
    const char *name, *op, *domain, *overload;
    onnx_strings inputs, outputs; /* an empty name is one that is left out */
    VECTOR(struct onnx_attribute) attributes;
};

struct onnx_extent {
    int64_t value;      /* -1 if it is symbolic or unknown */
    const char *symbol; /* or empty */
};

enum onnx_value_kind { ONNX_UNTYPED, ONNX_DENSE, ONNX_SEQUENCE, ONNX_MAP, ONNX_OPTIONAL, ONNX_SPARSE };

/* A ValueInfoProto. Only a dense one has more than a name and a kind. */
struct onnx_value {
    const char *name;
    enum onnx_value_kind kind;
    int64_t data_type;
    bool has_shape; /* or else even its rank is unknown */
    VECTOR(struct onnx_extent) extents;
};

struct onnx_graph {
    const char *name;
    VECTOR(struct onnx_node) nodes; /* in the file's order */
    VECTOR(struct onnx_tensor *) initializers;
    VECTOR(struct onnx_value) inputs, outputs, values; /* inputs may include initializers */
};

struct onnx_opset {
    const char *domain; /* "ai.onnx" is given as empty, here and in nodes */
    int64_t version;
};

struct onnx_function {
    const char *name, *domain, *overload;
    onnx_strings inputs, outputs;
    onnx_strings attributes;                /* those without a default */
    VECTOR(struct onnx_attribute) defaults; /* the others */
    VECTOR(struct onnx_node) nodes;
    VECTOR(struct onnx_opset) opsets;
};

struct onnx_model {
    int64_t ir_version;
    const char *producer;
    VECTOR(struct onnx_opset) opsets;
    struct onnx_graph *graph; /* not NULL */
    VECTOR(struct onnx_function) functions;
    VECTOR(struct onnx_tensor *) tensors; /* all of them, at any depth, in the file's order */
};
