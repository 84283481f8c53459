/* The command line, with the environment behind it. */
#pragma once

#include "clients/c/tensorctl/base/exit.h"
#include "proto/host.h"

#define FLAGS(X) /* id, name, letter, argument, variable, help */                                            \
    X(SESSION, "session", 's', "NAME", "TENSORD_SESSION", "The session")                                     \
    X(FILE, "file", 'f', "FILE", NULL, "Read the program from a file, or with - from stdin")                 \
    X(STORED, "stored", 0, "NAME", NULL, "Take a stored program, in place of a program's text")              \
    X(PROFILE, "profile", 0, NULL, NULL, "Run it too, and time each step")                                   \
    X(FOLLOW, "follow", 0, NULL, NULL, "Follow the job to its end, and print its outputs")                   \
    X(OUTPUT, "output", 'o', "VARIABLE", NULL, "Send this back; repeat it, or use commas")                   \
    X(STORE, "store", 0, "[VARIABLE=]NAME", NULL, "Keep a result in the session; repeat it, or use commas")  \
    X(NO_BATCH, "no-batch", 0, NULL, NULL, "Run alone, for the same bits each time")                         \
    X(TO, "to", 0, "FILE", NULL, "Write the outputs to a file, or with - to stdout")                         \
    X(ALL, "all", 0, NULL, NULL, "Every tensor of the session")                                              \
    X(FORMAT, "format", 0, "FORMAT", NULL, "npy, npz, safetensors, json, csv or raw")                        \
    X(AS, "as", 0, "DTYPE", NULL, "Convert the tensor, or the floats of a bundle or a model")                \
    X(DTYPE, "dtype", 0, "DTYPE", NULL, "The dtype of raw elements, or of plain JSON data")                  \
    X(SHAPE, "shape", 0, "SHAPE", NULL, "The shape of raw elements, as in 2,3")                              \
    X(SKIP, "skip", 0, "ROWS", NULL, "Opening rows of CSV to pass, in place of those with no number")        \
    X(QUIET, "quiet", 'q', NULL, NULL, "Show no progress")                                                   \
    X(BASE, "base", 0, "NAME", NULL, "The session whose tensors and programs it sees too; '' for none")      \
    X(TTL, "ttl", 0, "SECONDS", NULL, "Idle time after which the session goes; 0 for never")                 \
    X(MEMORY_LIMIT, "memory-limit", 0, "SIZE", NULL,                                                         \
      "Bytes, KiB, MiB, GiB or TiB that the session may hold")                                               \
    X(DEFAULT_FLOAT, "default-float", 0, "DTYPE", NULL, "float32 or float64, for fractions without a dtype") \
    X(READY, "ready", 0, NULL, NULL, "Also fail while the daemon restores sessions or shuts down")           \
    X(DURATION, "duration", 'd', "SECONDS", NULL, "How long to send requests (10)")                          \
    X(CONCURRENCY, "concurrency", 'c', "N", NULL, "Requests in flight (16); with --rate, the most (256)")    \
    X(RATE, "rate", 'r', "N", NULL, "Start this many requests a second, whatever the replies do")            \
    X(THREADS, "threads", 't', "N", NULL, "Threads that share the connections (1)")                          \
    X(PRECISION, "precision", 0, "N", NULL, "Most digits after the point (8)")                               \
    X(FULL, "full", 0, NULL, NULL, "Print every element of a large tensor")                                  \
    X(JSON, "json", 0, NULL, NULL, "Print JSON")                                                             \
    X(URL, "url", 'u', "URL", "TENSORD_URL", "The daemon (localhost:8642)")                                  \
    X(KEY, "key", 0, "KEY", "TENSORD_KEY", "The key; others can see a flag in ps, but not a variable")       \
    X(KEY_FILE, "key-file", 0, "FILE", "TENSORD_KEY_FILE", "A file that holds only the key")                 \
    X(CA_FILE, "ca-file", 0, "FILE", "TENSORD_CA_FILE", "PEM certificates to trust for https")               \
    X(TIMEOUT, "timeout", 0, "SECONDS", NULL, "Bound on a request (none; 5 for health, 30 for load)")        \
    X(HELP, "help", 'h', NULL, NULL, "Describe the command, with examples")                                  \
    X(VERSION, "version", 0, NULL, NULL, "Print the version")

#define AS_FLAG_ID(id, ...) FLAG_##id,
enum flag { FLAGS(AS_FLAG_ID) FLAG_COUNT };

#define TAKES(id) (UINT64_C(1) << FLAG_##id)
#define COMMON_FLAGS (~(TAKES(URL) - 1))

struct flag_info {
    const char *name;
    char letter;
    const char *argument, *variable, *help;
};
extern const struct flag_info flag_table[FLAG_COUNT];

struct given_flag {
    enum flag flag;
    const char *value;
};

struct invocation {
    struct given_flag *given; /* in order */
    size_t given_count;
    uint64_t given_set;
    char **words; /* what is not a flag, and has not been taken yet */
    size_t word_count;
    tensord_client *client;
    struct arena arena;
};

void invocation_read(struct invocation *in, int argc, char **argv);
void invocation_clear(struct invocation *in);

/* Zeroed memory, and a copy of some text, which last as long as the invocation. */
void *invocation_array(struct invocation *in, size_t count, size_t size);
char *invocation_string(struct invocation *in, const char *text, size_t length);

char *take_word(struct invocation *in); /* NULL if none is left */

bool flag_is_given(const struct invocation *in, enum flag flag); /* on the command line itself */

/* The flag's last value, or else its variable's, or NULL. */
const char *flag_text(const struct invocation *in, enum flag flag);

/* Each fails outside the range. */
double flag_number(const struct invocation *in, enum flag flag, double fallback, double least, double most);
int flag_count(const struct invocation *in, enum flag flag, int fallback, int least, int most);

const char *required_session(const struct invocation *in);
