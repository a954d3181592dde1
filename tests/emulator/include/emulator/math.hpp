// Device math beyond the C library's. The fast forms are as exact as the ordinary ones here.
#pragma once

#include <climits>
#include <type_traits>

#include <math.h>

// The C library declares these names but does not define them.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __sincosf sincosf

#if !__GLIBC_PREREQ(2, 42)
inline float rsqrtf(float x) { return 1.0F / sqrtf(x); }
#endif

/// As on a device, a huge divisor gives zero.
inline float __fdividef(float x, float y) { return fabsf(y) > 0x1p126F ? x * copysignf(0.0F, y) : x / y; }
inline float __frcp_rn(float x) { return 1.0F / x; }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0.0F), 1.0F); }
inline float __int2float_rn(int x) { return static_cast<float>(x); }
inline float __uint2float_rn(unsigned x) { return static_cast<float>(x); }

inline int __float2int_rn(float x) {
  if (isnan(x)) return 0;
  return static_cast<int>(fmin(fmax(nearbyintf(x), double{INT_MIN}), double{INT_MAX}));
}

template <class A, class B>
  requires std::is_arithmetic_v<A> && std::is_arithmetic_v<B>
auto min(A a, B b) {
  using T = decltype(a + b);
  if constexpr (std::is_floating_point_v<T>)
    return fmin(T(a), T(b));
  else
    return T(a) < T(b) ? T(a) : T(b);
}

template <class A, class B>
  requires std::is_arithmetic_v<A> && std::is_arithmetic_v<B>
auto max(A a, B b) {
  using T = decltype(a + b);
  if constexpr (std::is_floating_point_v<T>)
    return fmax(T(a), T(b));
  else
    return T(a) > T(b) ? T(a) : T(b);
}
