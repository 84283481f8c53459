#include "server/api/joined_lines.h"

#include <string.h>
#include <strings.h>

#define WORD_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define ADVICE "; if you sent a file with curl -d @FILE, that stripped its newlines: use --data-binary @FILE"

/* What lies before the error in its statement. */
struct lead_up {
    const char *target; /* the first name that it assigns, or NULL */
    size_t target_length;
    int brackets, assignments;
    bool in_comment;
};

static struct lead_up read_up_to(const char *text, const char *fault) {
    struct lead_up lead = {0};
    const char *statement = text;
    for (const char *c = text; c < fault && !lead.in_comment; c++) {
        lead.brackets += (*c == '(' || *c == '[') - (*c == ')' || *c == ']');
        lead.in_comment = *c == '#';
        if (*c == ';') statement = c + 1, lead = (struct lead_up){0};
        if (*c != '=' || lead.brackets || c == text || c[1] == '=' || strchr("=<>!", c[-1]) ||
            lead.assignments++)
            continue;
        lead.target = statement + strspn(statement, " \t");
        lead.target_length = strspn(lead.target, WORD_CHARACTERS);
    }
    return lead;
}

static bool is_pythons_word(const char *word, size_t length) {
    static const char *const words[] = {"and", "or", "if", "in", "is", "not", "for"};
    for (size_t i = 0; i < COUNT(words); i++)
        if (strlen(words[i]) == length && !memcmp(word, words[i], length)) return true;
    return false;
}

/* As in "x = ones(3)y = x", "x = 1y = x" and "x = ay = x". */
static bool starts_a_statement(const char *fault) {
    size_t length = strspn(fault, WORD_CHARACTERS);
    return length ? !is_pythons_word(fault, length) : *fault == '=' || *fault == '(' || *fault == '.';
}

/* As in "y = xy + 1" and "y = xsum(y)", where the next line uses what this one assigned. */
static bool is_two_names(const char *fault, const struct lead_up *lead) {
    char name[MAX_TENSOR_NAME + 1];
    size_t length = strspn(fault, WORD_CHARACTERS "."), target = lead->target_length;
    if (length >= sizeof name || !target) return false;
    if (fault[length] != '(')
        return length > target && !memcmp(fault + length - target, lead->target, target);
    if (!memmem(fault + length, strlen(fault + length), lead->target, target)) return false;
    *(char *)mempcpy(name, fault, length) = '\0';
    for (size_t start = 1; start < length; start++)
        if (catalogue_find_public(name + start, ERR_UNKNOWN_NAME, &(struct error){0})) return true;
    return false;
}

static bool looks_joined(const char *text, size_t length, const struct error *err) {
    const char *fault = text + LESSER((size_t)err->at.column - 1, length);
    struct lead_up lead = read_up_to(text, fault);
    if (err->code == ERR_SYNTAX && (lead.in_comment || *fault == '\\')) return true;
    if (err->code == ERR_UNKNOWN_NAME && lead.assignments > 1) return true;
    if (!lead.target || lead.brackets) return false;
    return err->code == ERR_SYNTAX ? starts_a_statement(fault) : is_two_names(fault, &lead);
}

static bool has_one_line(const char *text, size_t length) {
    return length && !memchr(text, '\n', length) && !memchr(text, '\r', length);
}

void joined_lines_advise(struct request *req, const char *program, size_t length, bool came_in_json) {
    const char *type = request_header(req, MHD_HTTP_HEADER_CONTENT_TYPE);
    bool has_curls_type = type && !strcasecmp(type, MHD_HTTP_POST_ENCODING_FORM_URLENCODED);
    struct error *err = &req->err;
    if ((err->code != ERR_SYNTAX && err->code != ERR_UNKNOWN_NAME) || err->at.line != 1 ||
        (came_in_json && !has_curls_type) || !has_one_line(program, length) ||
        !looks_joined(program, length, err))
        return;
    size_t kept = LESSER(strlen(err->message), sizeof err->message - sizeof ADVICE);
    memcpy(err->message + kept, ADVICE, sizeof ADVICE);
}
