/* A bar on stderr for a transfer, if that is a terminal and there is no --quiet. */
#pragma once

#include "clients/c/tensorctl/base/invocation.h"

void progress_start(const struct invocation *in, const char *label);

/* Draws the last state, and ends its line. */
void progress_end(const struct invocation *in);
