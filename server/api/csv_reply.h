/* A reply in CSV, which is made in host memory, on a worker. */
#pragma once

#include "server/api/shown.h"

/* Ends a stage. One of the bundle's tensors has data, and that has up to two axes. A vector is a column. */
bool csv_reply(struct request *req, unsigned status, const struct bundle *bundle);
