/* Signs and neighbours of floats, under the array API's names. */
#include "kernels/trace/trace.h"

const struct op_row sign_ops[] = {
    {"positive", "x", "x itself.", "{\"x\": [-1, 2]}", "x"},
    {"copysign", "x1, x2", "The magnitude of x1 with the sign of x2.", "{\"x1\": [1, -2], \"x2\": [-3, 4]}",
     "_copysign(x1, x2)"},
    {"signbit", "x", "Whether the sign bit is set, as it is in -0.", "{\"x\": [-1, 0, 2]}",
     "_copysign(1, x) < 0"},
    {"nextafter", "x1, x2", "The next float after x1 in the direction of x2.",
     "{\"x1\": [0, 0], \"x2\": [1, -1]}",
     "y = _nextafter(x1, x2)\n"
     "if y.dtype == 'float16': y = _next_narrow(_like(x1, y), _like(x2, y), 11, 2.0 ** -24, 65504)\n"
     "if y.dtype == 'bfloat16': y = _next_narrow(_like(x1, y), _like(x2, y), 8, 2.0 ** -133, 255 * 2.0 ** 120)\n"
     "y"},
    /* Narrow floats are computed as float32. A step of 5/8 to 5/4 of their spacing rounds to the neighbour.
     */
    {"_next_narrow", "x: float, goal: float, digits: int, least: number, greatest: number",
     .definition = "step = stop_gradient(clip(abs(x) * (1.25 / 2 ** digits), least, greatest))\n"
                   "y = where(isinf(x), sign(x) * greatest, x + _copysign(step, goal - x))\n"
                   "where(x == goal, goal, where(isnan(goal), nan, where(y == 0, x * 0, y)))"},
    {0},
};
