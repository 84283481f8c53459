/* A program is parsed, planned against fixed operands and, if it is tiny, run on the CPU. */
#include "tests/fuzz/fuzz.h"

#include "tests/fuzz/guard.h"
#include "tests/support/harness.h"

enum { MOST_OPERANDS = 100, MOST_PIECES = 12, BATCH = 2 }; /* the harness has room for only so much */

static const char operands[] = "w = stored float32 [[1, -2, 3], [4, 5, -6], [0, 0.5, 9]];"
                               "h.0.w = stored float16 [[1, 2], [3, 4], [5, 6]];"
                               "c = stored int16 (2, 3, 2) [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, -32768];"
                               "s = stored uint64 [0, 2, 18446744073709551615];"
                               "x = float32 [[0.5, -1, 2], [NaN, Infinity, -0.0]];"
                               "d = float64 [1e300, -2, 0];"
                               "b = bfloat16 [[1], [2]];"
                               "p = complex64 [[1, 2], [0, -0.0], [Infinity, NaN]];"
                               "q = stored complex128 [[[1, 2], [3, 4], [0, 1e300]]];"
                               "i = int64 [2, 0, -1];"
                               "j = uint8 [[0], [1]];"
                               "m = bool [true, false, true];"
                               "e = float32 (0, 3) [];"
                               "z = int32 -2147483648;"
                               "u = [1, 0];"
                               "v = [[0.25, 1, 3]];"
                               "k = 2; f = 0.5; t = true";

static struct harness *harness;
static struct test_request requests[2][BATCH]; /* exact, and with every length left to data */

int LLVMFuzzerInitialize(void) {
    harness = harness_open(false);
    guard_install(harness->backend);
    for (int i = 0; i < BATCH; i++) {
        requests[false][i] = test_request_parse(operands);
        struct test_request *padded = &requests[true][i];
        *padded = test_request_parse(operands);
        for (struct test_input *input = padded->inputs; input < padded->inputs + padded->count; input++) {
            input->may_vary = strcmp(input->name, "w") ? ~0U : 1;
            input->is_own = !strcmp(input->name, "c");
        }
    }
    return 0;
}

static void run(const struct test_program *program, int count) {
    static struct test_reply replies[BATCH];
    harness_run(harness, program, requests[program->is_served], count, replies);
    for (struct test_reply *reply = replies; reply < replies + count; reply++) {
        if (reply->err.code && reply->err.code != ERR_OUT_OF_MEMORY) fuzz_check_refusal(&reply->err);
        test_reply_clear(reply);
    }
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size) {
    static const char *kept[] = {"r", "w"};
    /* The length picks the variant, which leaves every input a plain program. */
    bool unfused = size % 4 == 1, stores = size % 4 == 2, batched = size % 4 == 3, padded = size % 8 >= 4;
    char *text = fuzz_copy(bytes, size, true);
    struct test_program program = {text, .stores = {kept, stores + (stores && padded)}, .unfused = unfused,
                                   .is_served = padded, .most_pieces = MOST_PIECES};
    struct program_source source = {text, size, .stores = program.stores, .default_outputs = true};
    struct engine *engine = &harness->engines[unfused];
    struct error err;
    struct known_program *known = engine_program(engine, &source, true, &err);
    if (known) {
        if (program_operand_count(&known->program) <= MOST_OPERANDS) run(&program, batched ? BATCH : 1);
        cached_release(&known->cached);
    } else {
        fuzz_check_refusal(&err);
    }
    cache_clear(&engine->plans); /* so that a finding needs only its own input */
    cache_clear(&engine->programs);
    free(text);
    return 0;
}

/* Blind mutation seldom spells a call that type-checks, so some mutations append one from the op table. */

#define PICK(seed, choices) ((choices)[(size_t)rand_r(seed) % COUNT(choices)])

static void put_argument(struct text *out, enum parameter_type type, unsigned *seed) {
    static const char *const tensors[] = {"r", "r", "r", "r", "r.T", "r[::-1]", "w", "h.0.w", "c",
                                          "s", "x", "d", "b", "i",   "j",       "m", "e",     "z",
                                          "u", "v", "k", "f", "t",   "p",       "q", "2j"};
    static const char *const integers[] = {
        "0",     "0", "1", "1", "-1", "-1", "2", "k", "3", "300", "2**31", "2**56", "9223372036854775807",
        "-2**63"};
    static const char *const words[] = {"'tanh'", "'none'", "'full'", "'tf32'"};
    switch (type) {
    case PARAMETER_TENSORS:
    case PARAMETER_INTS:
        text_put(out, "[");
        for (int items = rand_r(seed) % 4; items; items--)
            text_printf(out, "%s,", type == PARAMETER_INTS ? PICK(seed, integers) : PICK(seed, tensors));
        text_put(out, "]");
        break;
    case PARAMETER_PAIRS:
    case PARAMETER_NUMBER:
    case PARAMETER_NUMBER_OR_WORD:
    case PARAMETER_INT: text_put(out, PICK(seed, integers)); break;
    case PARAMETER_FLAG: text_put(out, rand_r(seed) % 2 ? "True" : "False"); break;
    case PARAMETER_DTYPE: text_printf(out, "'%s'", PICK(seed, dtype_table).name); break;
    case PARAMETER_WORD: text_put(out, PICK(seed, words)); break;
    default: text_put(out, PICK(seed, tensors));
    }
}

static const char *const subscripts[] = {":",    "::-1", "1:", "::2", ":0", "k:", "-1",
                                         "None", "...",  "k",  "i",   "j",  "m",  "r>1"};

/* The operands are small, so these bring the sizes at which tiles, words and strides overflow. */
static void put_reshaping(struct text *out, unsigned *seed) {
    static const char *const extents[] = {"0",  "1",   "1",    "2",     "3",    "3",
                                          "33", "257", "2049", "2**27", "2**52"};
    const char *rows = PICK(seed, extents), *columns = PICK(seed, extents);
    switch (rand_r(seed) % 5) {
    case 3:
        text_printf(out, "\nw=concat([w,%s[%s]])", rand_r(seed) % 2 ? "r" : "w", PICK(seed, subscripts));
        break;
    case 0: text_printf(out, "\nr=arange(%s*%s).reshape([%s,%s])", rows, columns, rows, columns); break;
    case 1: text_printf(out, "\nr=r[...,None]*ones([%s],'%s')", rows, PICK(seed, dtype_table).name); break;
    case 2: text_printf(out, "\nr=r[%s]", PICK(seed, subscripts)); break;
    default:
        text_printf(out, "\nr=r[%s,", PICK(seed, subscripts)),
            text_printf(out, "%s]", PICK(seed, subscripts));
    }
}

static void put_call(struct text *out, unsigned *seed) {
    int first = rand_r(seed) % 4 ? F_COUNT : 0; /* elementwise ops are half the table, and much alike */
    const struct op *op = catalogue_op(first + rand_r(seed) % (catalogue_count() - first));
    text_printf(out, "\n%s=%s(", op->output_count > 1 ? "r,i" : "r", op->row.name);
    for (const struct parameter *p = op->parameters; p < op->parameters + op->parameter_count; p++) {
        if (p->fallback && rand_r(seed) % 2) continue;
        if (p->fallback) text_printf(out, "%s=", p->name);
        put_argument(out, p->type, seed);
        text_put(out, ",");
    }
    text_put(out, rand_r(seed) % 8 ? ")" : ")\nr=grad(sum(r),x)");
}

static void put_assignment(struct text *out, unsigned *seed) {
    static const char *const marks[] = {"=", "=", "+=", "*=", "//=", "**=", "<<=", "|=", "@="};
    text_put(out, "\nr[");
    for (int more = rand_r(seed) % 3; more >= 0; more--) text_printf(out, "%s,", PICK(seed, subscripts));
    text_printf(out, "]%s", PICK(seed, marks));
    put_argument(out, PARAMETER_TENSOR, seed);
}

static void put_statement(struct text *out, unsigned *seed);

/* Its body is what other mutations would append, indented. */
static void put_block(struct text *out, unsigned *seed) {
    static const struct {
        const char *opening, *closing;
    } blocks[] = {
        {"for k in range(3):", ""},
        {"for k in range(70):", ""},
        {"for k,r in enumerate(r):", ""},
        {"for r,x in zip([r,w],x):", "\n if t:continue"},
        {"for w in h:", ""},
        {"while k<5:", "\n k+=1"},
        {"while any(r):", "\n if all(r<k):break"},
        {"if sum(r)>f:", "\nelse:r=x"},
        {"if t and not k<1:", "\n yield r"},
        {"def g(r,k=1):", "\n return r\nr=[g(e) for e in(r,x)][0]"},
    };
    size_t chosen = (size_t)rand_r(seed) % COUNT(blocks);
    struct text body = {0};
    for (int more = rand_r(seed) % 2; more >= 0; more--) put_statement(&body, seed);
    text_printf(out, "\n%s", blocks[chosen].opening);
    for (size_t i = 0; i < body.length; i++)
        text_printf(out, body.data[i] == '\n' ? "%c " : "%c", body.data[i]);
    text_put(out, blocks[chosen].closing);
    text_clear(&body);
}

static void put_statement(struct text *out, unsigned *seed) {
    static void (*const kinds[])(struct text *, unsigned *) = {put_call,      put_call,       put_call,
                                                               put_reshaping, put_assignment, put_block};
    PICK(seed, kinds)(out, seed);
}

size_t LLVMFuzzerMutate(char *bytes, size_t size, size_t room);

size_t LLVMFuzzerCustomMutator(char *bytes, size_t size, size_t room, unsigned seed) {
    if (rand_r(&seed) % 2) return LLVMFuzzerMutate(bytes, size, room);
    struct text line = {0};
    put_statement(&line, &seed);
    size_t added = line.length <= room - size ? line.length : 0;
    memcpy(bytes + size, line.data, added);
    text_clear(&line);
    return added ? size + added : LLVMFuzzerMutate(bytes, size, room);
}
