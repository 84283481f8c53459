/* Everything that the formulas call, for both back ends. On the host it leaves R() choosing by T. */
#pragma once

#include "kernels/formulas/integer.h"

#ifndef __CUDACC_RTC__
#include <math.h>

#define OUT_OF_LINE static __attribute__((noinline, unused))
#define UNROLL _Pragma("GCC unroll 32")
#define HAS_SPECIAL /* a GPU's kernel that needs none is compiled 10 ms sooner without them */

/* A GPU's kernel has these from templates/complex.cuh, if it needs them. */
typedef float _Complex Complexf;
typedef double _Complex Complex;
#define RE(z) (__real__(z))
#define IM(z) (__imag__(z))
#define COMPLEX_OF(re, im) __builtin_complex(re, im)
#endif

/* special.h and special_rare.h call each other. */
OUT_OF_LINE double log_gamma_reflected(double x);
OUT_OF_LINE double digamma_reflected(double x);
OUT_OF_LINE double polygamma_anywhere(double n, double x);
OUT_OF_LINE double zeta_anywhere(double s, double q);

/* Double comes first, since some float helpers work in it. */
#define T double
#define R(name) name
#include "kernels/formulas/real.h"
#ifdef HAS_SPECIAL
#include "kernels/formulas/special.h"
#endif
#ifdef COMPLEX_OF
#include "kernels/formulas/complex.h"
#endif
#undef T
#undef R

#define T float
#define R(name) name##f
#include "kernels/formulas/real.h"
#ifdef HAS_SPECIAL
#include "kernels/formulas/special.h"
#endif
#ifdef COMPLEX_OF
#include "kernels/formulas/complex.h"
#endif
#undef T
#undef R

#ifdef HAS_SPECIAL
#include "kernels/formulas/special_rare.h"
#endif

#define R(name) _Generic((T)0, float : name##f, default : (name))
