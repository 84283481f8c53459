#include "proto/names.h"

#include <ctype.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#define TENSOR_MARKS "_-./:"

enum {
    FARTHEST = 4,         /* edits between a name and its hint */
    MOST_EFFORT = 500000, /* in characters compared */
    EFFORT_PER_NAME = 32
};

static bool spelt_with(const char *name, const char *marks, size_t longest) {
    size_t length = 0;
    for (; name[length]; length++)
        if (!isalnum((unsigned char)name[length]) && !strchr(marks, name[length])) return false;
    return length >= 1 && length <= longest;
}

bool name_check_label(const char *what, const char *name, struct error *err) {
    return spelt_with(name, "_-", MAX_LABEL) ||
           error_set(err, ERR_INVALID_REQUEST, "'%.80s' cannot name a %s: use 1 to %d of A-Z a-z 0-9 _ -",
                     name, what, MAX_LABEL);
}

bool name_check_session(const char *name, struct error *err) {
    return (*name != ':' && spelt_with(name, "_-:", MAX_SESSION_NAME)) ||
           error_set(err, ERR_INVALID_REQUEST,
                     "'%.80s' cannot name a session: use 1 to %d of A-Z a-z 0-9 _ -, and : after the first",
                     name, MAX_SESSION_NAME);
}

bool name_check_tensor(const char *name, struct error *err) {
    static const char *const reserved[] = {".", "..", "__metadata__", "NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < COUNT(reserved); i++)
        if (!strcmp(name, reserved[i]))
            return error_set(err, ERR_INVALID_REQUEST, "'%s' is reserved: give the tensor another name",
                             name);
    return spelt_with(name, TENSOR_MARKS, MAX_TENSOR_NAME) ||
           error_set(err, ERR_INVALID_REQUEST,
                     "'%.80s' cannot name a tensor: use 1 to %d of A-Z a-z 0-9 _ - . / :", name,
                     MAX_TENSOR_NAME);
}

static bool alike(struct hint *hint, char a, char b) {
    hint->effort++;
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Levenshtein's distance without regard to case, or more than `limit` as soon as that is certain. What both
 * names start and end with adds nothing, and no path within the limit strays further from the diagonal. */
static size_t edit_distance(struct hint *hint, const char *b, size_t b_length, size_t limit) {
    const char *a = hint->wanted;
    size_t a_length = strnlen(a, b_length + limit + 1), row[MAX_TENSOR_NAME + 1];
    if (a_length > b_length + limit || b_length > a_length + limit) return limit + 1;
    while (a_length && b_length && alike(hint, *a, *b)) a++, b++, a_length--, b_length--;
    while (a_length && b_length && alike(hint, a[a_length - 1], b[b_length - 1])) a_length--, b_length--;
    for (size_t j = 0; j <= b_length; j++) row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t first = i > limit ? i - limit : 1, diagonal = row[first - 1], least = row[first - 1] = i;
        for (size_t j = first; j <= LESSER(i + limit, b_length); j++) {
            size_t change = diagonal + !alike(hint, a[i - 1], b[j - 1]);
            size_t gap = LESSER(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = LESSER(change, gap);
            least = LESSER(least, row[j]);
        }
        if (least > limit) return least;
    }
    return row[b_length];
}

static bool is_within(const struct hint *hint, size_t distance) {
    return hint->advice[0] && hint->distance <= distance;
}

static void compare(struct hint *hint, const char *name) {
    size_t length = strnlen(name, MAX_TENSOR_NAME + 1), limit = LESSER((length + 1) / 2, FARTHEST);
    hint->effort += EFFORT_PER_NAME;
    if (length > MAX_TENSOR_NAME) return;
    size_t distance = edit_distance(hint, name, length, limit);
    if (distance > limit || is_within(hint, distance)) return;
    hint->distance = distance;
    snprintf(hint->advice, sizeof hint->advice, "; did you mean '%s'?", name);
}

void hint_offer(struct hint *hint, const char *name) {
    if (hint->effort < MOST_EFFORT) compare(hint, name);
}

static void look_up(struct hint *hint, const struct table *table, const char *name, size_t length) {
    const struct table_entry *entry = table_find(table, name, length);
    if (entry) compare(hint, entry->hh.key);
}

/* Looks up the wanted name with each possible character in place of the `dropped` ones at `at`. */
static void look_up_characters(struct hint *hint, const struct table *table, size_t at, size_t dropped) {
    static const char alphabet[] =
        "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ" TENSOR_MARKS;
    char name[MAX_TENSOR_NAME + 3];
    int length = snprintf(name, sizeof name, "%.*s?%s", (int)at, hint->wanted, hint->wanted + at + dropped);
    for (const char *c = alphabet; *c; c++) {
        name[at] = *c;
        look_up(hint, table, name, (size_t)length);
    }
}

/* A slip is a character that is extra, wrong, missing, or swapped with the next. */
static void look_up_slips(struct hint *hint, const struct table *table) {
    const char *wanted = hint->wanted;
    char name[MAX_TENSOR_NAME + 1];
    size_t length = strnlen(wanted, sizeof name + 1);
    for (size_t at = 0; length <= sizeof name && at <= length && !is_within(hint, 1); at++) {
        look_up_characters(hint, table, at, 0);
        if (at == length) break;
        look_up_characters(hint, table, at, 1);
        memcpy(name, wanted, at);
        memcpy(name + at, wanted + at + 1, length - at - 1);
        look_up(hint, table, name, length - 1);
        if (at + 1 == length) continue;
        memcpy(name + at + 1, wanted + at + 1, length - at - 1);
        name[at + 1] = wanted[at];
        look_up(hint, table, name, length);
    }
}

void hint_offer_keys(struct hint *hint, const struct table *table) {
    TABLE_FOREACH (entry, table) {
        if (hint->effort >= MOST_EFFORT) {
            look_up_slips(hint, table);
            return;
        }
        compare(hint, entry->hh.key);
    }
}

/* jansson checks before it allocates, so a lack of memory does not change the answer. */
bool name_is_utf8(const char *name, size_t length) {
    json_error_t problem = {0};
    json_decref(json_pack_ex(&problem, 0, "s%", name, length));
    return json_error_code(&problem) != json_error_invalid_utf8;
}

static int append_json(const char *bytes, size_t length, void *out) {
    return text_append(out, bytes, length), 0;
}

void name_write_json(struct text *out, const char *name) {
    const char *end = name;
    while (*end >= ' ' && *end != '"' && *end != '\\') end++;
    if (!*end) { /* as in nearly every reply, where the library would add a twentieth to the work */
        text_put(out, "\"");
        text_append(out, name, (size_t)(end - name));
        return text_put(out, "\"");
    }
    json_t *string = json_string_nocheck(name);
    out->failed |= json_dump_callback(string, append_json, out, JSON_ENCODE_ANY) != 0;
    json_decref(string);
}
