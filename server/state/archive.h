/* A session in a file. The format, which docs/operations.md describes, is safetensors. */
#pragma once

#include "server/sessions/registry.h"

/* Both block, and hold a few megabytes of host memory whatever the session's size. */

bool archive_write(int fd, const struct session_snapshot *snapshot, struct error *err);

/* Fills a new session of the registry, which must be dropped if this fails. If the session cannot have its
 * base, that is an ERR_ARGUMENT, and comes before any tensor is read. */
bool archive_read(int fd, struct registry *registry, struct session *session, struct error *err);

/* The checksum that the file's opening gives, without verifying it. */
uint64_t archive_stated_checksum(int fd);
