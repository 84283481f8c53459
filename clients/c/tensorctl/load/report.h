/* A load test's figures on stdout. */
#pragma once

#include "clients/c/tensorctl/load/worker.h"

struct report {
    const struct load *load;
    struct tally tally;
    double seconds;
    bool interrupted;
};

void report_print_table(const struct report *report);
void report_print_json(const struct report *report);
