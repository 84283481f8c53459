/* The CPU's ranges: mappings whose pages are opened to access as they are needed. Threads: any. */
#pragma once

#include "kernels/backend.h"

struct memory_range *cpu_open_range(struct backend *backend, size_t span, size_t bytes);
bool cpu_resize_range(struct backend *backend, struct memory_range *range, size_t bytes, struct error *err);
void cpu_close_range(struct backend *backend, struct memory_range *range);
