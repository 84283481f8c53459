#include "proto/onnx/translate.h"

json_t *onnx_translate(struct onnx_model *model, const char *name, enum dtype as, struct error *err) {
    (void)model, (void)as;
    error_format(err, ERR_UNSUPPORTED, "'%s' cannot be imported, since this build translates no ONNX op",
                 name);
    return NULL;
}
