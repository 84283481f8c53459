/* What the parser refuses, and where; and what things may be called. */
#include "proto/names.h"
#include "proto/syntax.h"
#include "proto/text.h"
#include "tests/support/testing.h"

static struct error parse(const char *text, size_t length) {
    struct syntax syntax;
    struct error err = {0};
    syntax_parse(&syntax, text, length, NULL, &err);
    syntax_clear(&syntax);
    return err;
}

static void syntax_errors_name_their_place(void **state) {
    (void)state;
    static const struct {
        const char *text;
        int line, column;
        const char *words;
    } rows[] = {
        {"# nothing", 1, 10, "no statement"},
        {"a = ", 1, 5, "expected a value"},
        {"a = 1\nb = (a +\n  * 2)", 3, 3, "found '*'"},
        {"a = 1\r\nb = 2 3", 2, 7, "found '3'"},
        {"a = 1; b = )", 1, 12, "found ')'"},
        {"f(1, 2", 1, 7, "',' or ')'"},
        {"[1, 2)", 1, 6, "',' or ']'"},
        {"f(a=1, 2)", 1, 8, "keyword"},
        {"x[]", 1, 3, "an index"},
        {"a < b < c", 1, 7, "one comparison"},
        {"a if b", 1, 7, "else"},
        {"f('abc)", 1, 3, "closing quote"},
        {"x + 0.weight", 1, 5, "backquotes"},
        {"a ? b", 1, 3, "no meaning"},
        {"a \xe2\x80\x93 b", 1, 3, "long dashes"},
    };
    EACH_ROW (row, rows) {
        struct error err = parse(row->text, strlen(row->text));
        if (err.code != ERR_SYNTAX || err.at.line != row->line || err.at.column != row->column ||
            !strstr(err.message, row->words))
            fail_msg("%s: got %d:%d: %s", row->text, err.at.line, err.at.column, err.message);
    }
    assert_int_equal(parse("1\0 + 2", 6).code, ERR_SYNTAX);
}

static void programs_meet_their_limits(void **state) {
    (void)state;
    static const struct {
        const char *label, *before, *after; /* repeated on each side of a 1 */
        size_t count;
        enum error_code want;
    } rows[] = {
        {"brackets to the limit", "(", ")", MAX_NESTING, ERR_NONE},
        {"and past it", "(", ")", MAX_NESTING + 1, ERR_TOO_LARGE},
        {"calls past it", "f(", ")", 100000, ERR_TOO_LARGE},
        {"a pile of signs", "-", "", 100000, ERR_TOO_LARGE},
        {"a tower of powers", "2 ** ", "", 100000, ERR_TOO_LARGE},
        {"a long sum does not nest", "1 + ", "", 100000, ERR_NONE},
        {"text to the limit", " ", "", MAX_PROGRAM_TEXT - 1, ERR_NONE},
        {"text past it", " ", "", MAX_PROGRAM_TEXT, ERR_TOO_LARGE},
    };
    EACH_ROW (row, rows) {
        struct text text = {0};
        for (size_t i = 0; i <= 2 * row->count; i++)
            text_put(&text, i < row->count ? row->before : i == row->count ? "1" : row->after);
        EXPECT(row->label, parse(text.data, text.length).code == row->want);
        text_clear(&text);
    }
}

static void names_are_checked(void **state) {
    (void)state;
    static const struct {
        const char *name;
        bool label, session, tensor;
    } rows[] = {
        {"a-Z_9", true, true, true},  {"h.0/w:1", false, false, true}, {"...", false, false, true},
        {"", false, false, false},    {"a b", false, false, false},    {"\xc3\xa9", false, false, false},
        {"..", false, false, false},  {"NaN", true, true, false},      {"__metadata__", true, true, false},
        {"a:b::", false, true, true}, {":a", false, false, true},
    };
    struct error err;
    EACH_ROW (row, rows)
        EXPECT(row->name, name_check_label("program", row->name, &err) == row->label &&
                              name_check_session(row->name, &err) == row->session &&
                              name_check_tensor(row->name, &err) == row->tensor);
    char name[MAX_TENSOR_NAME + 2] = "";
    for (size_t length = 1; length < sizeof name; length++) {
        name[length - 1] = 'a';
        EXPECT(name, name_check_label("program", name, &err) == (length <= 64) &&
                         name_check_session(name, &err) == (length <= 128) &&
                         name_check_tensor(name, &err) == (length <= 200));
    }
}

static void hints_find_the_nearest_name(void **state) {
    (void)state;
    static const char *const names[] = {"softmax", "softplus", "sum", "fc1.weight"};
    static const struct {
        const char *wanted, *advice;
    } rows[] = {
        {"softmux", "; did you mean 'softmax'?"},
        {"SUM", "; did you mean 'sum'?"},
        {"fc1_weights", "; did you mean 'fc1.weight'?"},
        {"transpose", ""},
    };
    EACH_ROW (row, rows) {
        struct hint hint = {.wanted = row->wanted};
        EACH_ROW (name, names) hint_offer(&hint, *name);
        EXPECT_TEXT(row->wanted, hint.advice, row->advice);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(syntax_errors_name_their_place),
        cmocka_unit_test(programs_meet_their_limits),
        cmocka_unit_test(names_are_checked),
        cmocka_unit_test(hints_find_the_nearest_name),
    };
    return cmocka_run_group_tests_name("syntax", tests, NULL, NULL);
}
