#include "proto/machine.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int machine_cores(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
}

bool machine_has_cores_to_spin(void) {
    return machine_cores() >= 4;
}

size_t machine_memory(void) {
    size_t physical = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    char line[32] = "";
    FILE *cgroup = fopen("/sys/fs/cgroup/memory.max", "re");
    size_t limit = cgroup && fgets(line, sizeof line, cgroup) ? strtoull(line, NULL, 10) : 0;
    if (cgroup) fclose(cgroup);
    return limit ? LESSER(limit, physical) : physical;
}

double clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

struct timespec clock_after(double seconds) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t nanoseconds = now.tv_nsec + (int64_t)(seconds * 1e9);
    return (struct timespec){now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}
