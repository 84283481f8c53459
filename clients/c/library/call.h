/* From a call to its request. */
#pragma once

#include "clients/c/library/exchange.h"

/* The exchange borrows from the call. After a failure it holds nothing. */
bool call_to_exchange(tensord_client *client, const char *session, const tensord_call *call,
                      const char *format, struct exchange *x);
bool call_to_job(tensord_client *client, const tensord_call *call,
                 struct exchange *x); /* sets only its body */
bool call_to_explanation(tensord_client *client, const char *session, const tensord_call *call, bool profile,
                         struct exchange *x);
