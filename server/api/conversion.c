#include "server/api/conversion.h"

#include "kernels/cpu/loops.h"
#include "proto/number.h"

#include <float.h>
#include <math.h>

enum { PIECE = 512 };

struct range {
    double least, most;
};

static struct range range_of(enum dtype dtype) {
    static const double largest[DT_COUNT] = {
        [DT_F16] = 65504, [DT_BF16] = 0x1.fep127, [DT_F32] = FLT_MAX, [DT_F64] = DBL_MAX};
    if (dtype_is_float(dtype)) return (struct range){-largest[dtype], largest[dtype]};
    double span = dtype == DT_BOOL ? 2 : ldexp(1, 8 * (int)dtype_size(dtype));
    double least = dtype_table[dtype].kind == KIND_SIGNED ? -span / 2 : 0;
    return (struct range){least, least + span - 1};
}

static bool holds_all(enum dtype to, enum dtype from) {
    struct range room = range_of(to), values = range_of(from);
    return room.least <= values.least && values.most <= room.most &&
           (dtype_is_float(to) || !dtype_is_float(from));
}

/* A quick look in float64 passes nearly every element. The few that it leaves in doubt get JSON's exact rule.
 */
static bool check_piece(enum dtype to, const char *in, enum dtype from, size_t count, struct error *err) {
    double values[PIECE];
    struct range sure = range_of(to);
    bool whole = !dtype_is_float(to);
    if (whole) sure = (struct range){fmax(sure.least, -0x1p62), fmin(sure.most, 0x1p62)};
    cpu_convert(values, DT_F64, in, from, count);
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        if (value >= sure.least && value <= sure.most && (!whole || value == (double)(int64_t)value))
            continue;
        struct number number = number_load(from, in + i * dtype_size(from));
        if (!number_store(&number, (struct reading){to}, &(uint64_t){0}, err)) return false;
    }
    return true;
}

bool conversion_check(enum dtype to, enum dtype from, struct error *err) {
    return dtype_is_complex(to) || !dtype_is_complex(from) ||
           error_set(err, ERR_DTYPE, "complex numbers cannot become %s; " COMPLEX_ADVICE, dtype_name(to));
}

bool convert_elements(char *out, enum dtype to, const char *in, enum dtype from, size_t count,
                      struct error *err) {
    enum dtype part = dtype_part(from);
    size_t parts = count * dtype_part_count(from);
    if (!conversion_check(to, from, err)) return false;
    for (size_t done = holds_all(dtype_part(to), part) ? parts : 0; done < parts; done += PIECE)
        if (!check_piece(dtype_part(to), in + done * dtype_size(part), part, LESSER(parts - done, PIECE),
                         err))
            return false;
    cpu_convert(out, to, in, from, count);
    return true;
}

bool convert_float8(char *out, enum dtype to, const char *in, const struct float8 *from, size_t count,
                    struct error *err) {
    for (size_t done = 0; done < count; done += PIECE) {
        float wide[PIECE];
        size_t length = LESSER(count - done, PIECE);
        float8_widen(from, wide, (const uint8_t *)in + done, length);
        if (!convert_elements(out + done * dtype_size(to), to, (const char *)wide, DT_F32, length, err))
            return false;
    }
    return true;
}

void convert_saturating(char *out, enum dtype to, const char *in, enum dtype from, size_t count) {
    double most = range_of(to).most;
    cpu_convert(out, to, in, from, count);
    for (size_t done = 0; done < count; done += PIECE) {
        double values[PIECE];
        size_t length = LESSER(count - done, PIECE);
        cpu_convert(values, DT_F64, in + done * dtype_size(from), from, length);
        for (size_t i = 0; i < length; i++)
            if (fabs(values[i]) > most && isfinite(values[i]))
                cpu_convert(out + (done + i) * dtype_size(to), to, &(double){copysign(most, values[i])},
                            DT_F64, 1);
    }
}
