#include "clients/c/tensorctl/commands/each.h"

enum status for_each_name(struct invocation *in, const char *session,
                          bool (*act)(tensord_client *, const char *session, const char *name)) {
    enum status status = STATUS_OK;
    for (const char *name; (name = take_word(in));) {
        if (act(in->client, session, name)) continue;
        const struct tensord_error *error = tensord_last_error(in->client);
        complain_of(error, NULL);
        if (!status) status = status_of_error(error);
        if (status_of_error(error) == STATUS_UNREACHABLE) break;
    }
    return status;
}
