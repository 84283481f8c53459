#include "clients/c/tensorctl/help.h"

#include <string.h>

static bool is_in_group(const struct command *command, const char *word) {
    return strcspn(command->name, " ") == strlen(word) && !strncmp(command->name, word, strlen(word));
}

bool help_has_group(const char *word) {
    for (const struct command *command = commands; command->name; command++)
        if (is_in_group(command, word) && strchr(command->name, ' ')) return true;
    return false;
}

static void print_flags(FILE *out, uint64_t flags) {
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++) {
        const struct flag_info *info = &flag_table[flag];
        if (!(flags >> flag & 1)) continue;
        fprintf(out, info->letter ? "  -%c, " : "      ", info->letter);
        fprintf(out, "--%s %-*s %s", info->name, 22 - (int)strlen(info->name),
                info->argument ? info->argument : "", info->help);
        if (info->variable) fprintf(out, " [%s]", info->variable);
        fputc('\n', out);
    }
}

static void print_examples(FILE *out, const char *lines) {
    for (size_t length; *lines; lines += length + (lines[length] == '\n')) {
        length = strcspn(lines, "\n");
        fprintf(out, "  %.*s\n", (int)length, lines);
    }
}

void help_print_overview(FILE *out) {
    fputs(
        "Usage: tensorctl COMMAND [flags]\nTalks to a tensord daemon. Each command has its own --help.\n\nCommands:\n",
        out);
    for (const struct command *command = commands; command->name; command++)
        fprintf(out, "  %-16s %s\n", command->name, command->summary);
    fputs("\nFlags of every command:\n", out);
    print_flags(out, COMMON_FLAGS);
    fputs("\nExit status:\n", out);
#define AS_LINE(id, number, meaning) fprintf(out, "  %3d  %s\n", number, meaning);
    STATUSES(AS_LINE)
    fputs("\nExamples:\n", out);
    print_examples(out, "tensorctl run 'softmax(x)' x='[1,2,3]'\n"
                        "tensorctl sessions create demo\n"
                        "tensorctl put -s demo db db.npy\n"
                        "tensorctl run -s demo 'topk(db @ q, k=2)' q='[1,2]'");
}

static void print_page(const struct command *first, const struct command *end) {
    uint64_t flags = COMMON_FLAGS & ~TAKES(VERSION);
    for (const struct command *command = first; command < end; command++) {
        printf("%s tensorctl %s%s%s\n           %s.\n", command == first ? "Usage:" : "      ", command->name,
               *command->usage ? " " : "", command->usage, command->summary);
        flags |= command->flags;
    }
    for (const struct command *command = first; command < end; command++)
        if (command->notes && (command == first || command->notes != command[-1].notes))
            printf("\n%s\n", command->notes);
    puts("\nFlags:");
    print_flags(stdout, flags);
    puts("\nExamples:");
    for (const struct command *command = first; command < end; command++)
        print_examples(stdout, command->examples);
}

void help_print_group(const char *word) {
    const struct command *first = commands;
    while (!is_in_group(first, word)) first++;
    const struct command *end = first;
    while (end->name && is_in_group(end, word)) end++;
    print_page(first, end);
}

void help_print_command(const struct command *command) {
    print_page(command, command + 1);
}
