/* --help, from the tables of commands, flags and statuses. A group is adjacent commands with the same first
 * word. */
#pragma once

#include "clients/c/tensorctl/commands/commands.h"

bool help_has_group(const char *word);

void help_print_overview(FILE *out);
void help_print_group(const char *word);
void help_print_command(const struct command *command);
