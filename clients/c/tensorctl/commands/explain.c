#include "clients/c/tensorctl/base/connection.h"
#include "clients/c/tensorctl/commands/call_line.h"
#include "clients/c/tensorctl/commands/commands.h"
#include "clients/c/tensorctl/commands/inputs.h"
#include "clients/c/tensorctl/print/explanation.h"
#include "clients/c/tensorctl/print/line.h"

enum status explain_program(struct invocation *in) {
    bool profile = flag_is_given(in, FLAG_PROFILE);
    struct call_line line = call_line_of_program_or_stored(in);
    inputs_add_with_types(in, line.call);
    char *reply = tensord_explain(in->client, line.session, line.call, profile);
    if (!reply) call_line_fail(in, &line);
    tensord_call_destroy(line.call);
    json_t *explanation = reply_take_object(reply);
    if (flag_is_given(in, FLAG_JSON)) return print_json_take(explanation), STATUS_OK;
    explanation_print(explanation, profile);
    json_decref(explanation);
    return STATUS_OK;
}
