#include "clients/c/tensorctl/commands/call_line.h"

#include "clients/c/tensorctl/base/connection.h"
#include "clients/c/tensorctl/base/files.h"
#include "clients/c/tensorctl/commands/program_text.h"
#include "proto/document.h"

#include <string.h>
#include <unistd.h>

static void add_item(tensord_call *call, enum flag flag, char *item) {
    char *equals = strchr(item, '=');
    if (flag == FLAG_OUTPUT) {
        tensord_call_add_output(call, item);
    } else if (equals) {
        *equals = '\0';
        tensord_call_add_store(call, equals + 1, item);
    } else {
        tensord_call_add_store(call, item, NULL);
    }
}

static struct call_line with_flags(struct invocation *in, struct call_line line) {
    for (const struct given_flag *given = in->given; given < in->given + in->given_count; given++) {
        if (given->flag != FLAG_OUTPUT && given->flag != FLAG_STORE) continue;
        char *rest = invocation_string(in, given->value, strlen(given->value));
        if (!rest[strspn(rest, ", ")]) fail(STATUS_USAGE, "--%s needs a name", flag_table[given->flag].name);
        for (char *item; (item = strtok_r(rest, ", ", &rest));) add_item(line.call, given->flag, item);
    }
    tensord_call_set_batch(line.call, !flag_is_given(in, FLAG_NO_BATCH));
    line.session = line.stored_name || flag_is_given(in, FLAG_STORE) ? required_session(in)
                                                                     : flag_text(in, FLAG_SESSION);
    return line;
}

static const char *read_program(struct invocation *in) {
    const char *file = flag_text(in, FLAG_FILE);
    if (file) return file_read_text(in, file);
    const char *word = take_word(in);
    if (!word && isatty(STDIN_FILENO))
        fail(STATUS_USAGE, "give a program, or its file with -f, or - to type it; try --help");
    if (word && *word == '@') return file_read_text(in, word + 1);
    return word && strcmp(word, "-") != 0 ? skip_byte_order_mark(word) : file_read_text(in, "-");
}

struct call_line call_line_of_program(struct invocation *in) {
    const char *program = read_program(in);
    return with_flags(in, (struct call_line){tensord_call_program(program), .program = program});
}

struct call_line call_line_of_op(struct invocation *in) {
    return with_flags(in, (struct call_line){tensord_call_op(take_word(in))});
}

struct call_line call_line_of_stored(struct invocation *in) {
    const char *name = flag_is_given(in, FLAG_STORED) ? flag_text(in, FLAG_STORED) : take_word(in);
    return with_flags(in, (struct call_line){tensord_call_stored(name), .stored_name = name});
}

struct call_line call_line_of_program_or_stored(struct invocation *in) {
    if (!flag_is_given(in, FLAG_STORED)) return call_line_of_program(in);
    if (flag_is_given(in, FLAG_FILE)) fail(STATUS_USAGE, "give either --stored or --file");
    return call_line_of_stored(in);
}

void call_line_fail(const struct invocation *in, const struct call_line *line) {
    if (!line->stored_name || !tensord_last_error(in->client)->line) fail_request(in->client, line->program);
    struct failure first = in->client->failure; /* the text is worth a try, but not a second error */
    char *reply = exchange_for_text(
        in->client, &(struct exchange){"GET", PROGRAM_ROUTE, line->session, line->stored_name});
    struct text program = program_text(reply ? json_loads(reply, 0, NULL) : NULL);
    in->client->failure = first;
    fail_request(in->client, program.data);
}
