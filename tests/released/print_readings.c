/* For each NUL-terminated text on its input, prints a line with all that the parser made of it, or an empty
 * one if it is no straight-line program. With -DRELEASED it builds against the first release's proto/. */
#include "proto/syntax.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef RELEASED
enum { TERM_OPERATOR = -1, TERM_UNPACK = -2, TERM_END = -3 };
#define PARSE(syntax, text, length, err) syntax_parse(syntax, text, length, err)
#define CHOICES(term) (term)->symbols, (term)->count
#define SUBSCRIPTS(term) (term)->count
#else
#define PARSE(syntax, text, length, err) \
    (syntax_parse(syntax, text, length, NULL, err) && (syntax)->units.items->is_plain)
#define CHOICES(term) (term)->choices, (term)->choice_count
#define SUBSCRIPTS(term) ((term)->count - 1)
#endif

/* The release did not know some attributes, and failed where today's daemon falls back on their owners. */
static bool has_released_attribute(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && (!strcmp(dot, ".T") || !strcmp(dot, ".mT") || !strcmp(dot, ".shape"));
}

static void print_names(struct symbol *const *names, int count, bool are_choices) {
    for (int i = 0; i < count && (!i || !are_choices || has_released_attribute(names[i - 1]->name)); i++)
        printf(" %s%s%s", are_choices ? "" : "=", names[i]->name, names[i]->watched ? "'" : "");
}

static void print_call(const struct term *term) {
    printf(" %s%s(", term->code == TERM_METHOD ? "." : "", term->text);
    for (int i = 0; i < term->count; i++)
        printf("%s,", term->keywords && term->keywords[i] ? term->keywords[i] : "");
    printf(")");
}

static void print_term(const struct term *term) {
    switch ((int)term->code) {
    case TERM_NUMBER:
        printf(" %d/%llx/%a", term->number->kind, (unsigned long long)term->number->whole,
               term->number->real);
        break;
    case TERM_STRING: printf(" '%s'", term->text); break;
    case TERM_NONE: printf(" None"); break;
    case TERM_ELLIPSIS: printf(" ..."); break;
    case TERM_NAME: print_names(CHOICES(term), true); break;
    case TERM_OPERATOR:
    case TERM_CALL:
    case TERM_METHOD: print_call(term); break;
    case TERM_LIST: printf(" list/%d", term->count); break;
    case TERM_TUPLE: printf(" tuple/%d", term->count); break;
    case TERM_SLICE: printf(" slice/%d", term->count); break;
    case TERM_INDEX: printf(" index/%d", SUBSCRIPTS(term)); break;
    case TERM_STATEMENT: printf(" ;"); break;
    /* Today a run of attributes is one term, and each assigned name is one, so their places differ. */
    case TERM_ATTRIBUTE: printf(".%s", term->text); return;
    case TERM_ASSIGN: print_names(CHOICES(term), false); return;
    case TERM_UNPACK:
    case TERM_END: return;
    default: printf(" unknown");
    }
    printf("@%d:%d", term->at.line, term->at.column);
}

static void print_reading(const struct syntax *syntax) {
    for (int i = 0; i < syntax->terms.count; i++) print_term(&syntax->terms.items[i]);
    printf(" | reads");
    for (int i = 0; i < syntax->operands.count; i++) printf(" %s", syntax->operands.items[i]->name);
}

int main(void) {
    char *text = NULL;
    size_t room = 0;
    for (ssize_t length; (length = getdelim(&text, &room, '\0', stdin)) > 0; putchar('\n')) {
        struct syntax syntax;
        struct error err;
        if (PARSE(&syntax, text, (size_t)length - 1, &err)) print_reading(&syntax);
        syntax_clear(&syntax);
    }
    free(text);
    return 0;
}
