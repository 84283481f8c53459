/* A real line is transformed as a complex one of half its length, whose parts are its even and odd samples.
 */
#pragma once

#include "kernels/cpu/fourier/lines.h"
#include "kernels/cpu/steps.h"

/* Turns the transforms of such lines into the real lines' half spectra or, for swapped lines, back. It works
 * in place, so each line has room for one more element. False for want of host memory or of time. */
bool halves_convert(const struct cpu_context *cpu, struct lines spectra, int64_t count);
