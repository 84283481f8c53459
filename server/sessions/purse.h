/* What one request holds of its account for tensors that it has yet to make. Threads: one at a time. */
#pragma once

#include "server/sessions/account.h"

struct purse {
    struct account *account;
    size_t reserved; /* charged already */
    size_t excused;  /* by which the account may pass its own limit for now */
    size_t lacking;  /* to wait for, and add to `reserved`, before a payment is tried again */
};

/* Gives the caller a lasting charge, out of what is reserved first. If it fails with no error, running work
 * is in the way, and `lacking` is set. */
bool purse_pay(struct purse *purse, size_t bytes, struct error *err);

/* Lets a session hold that much beyond its limit until the purse is emptied. Its tenant's limit and the
 * daemon's stand. False if it may not. */
bool purse_excuse(struct purse *purse, size_t bytes);

/* Gives everything back. A zeroed purse is empty. */
void purse_empty(struct purse *purse);
