#pragma once

// Arithmetic on weights as they load must give the same bits on every processor, so no multiply-add is fused in it.
// g++ decides that for a whole function, and clang for the block that starts with LAMINA_UNFUSED.
#ifdef __clang__
#define LAMINA_UNFUSED _Pragma("clang fp contract(off)")
#define LAMINA_UNFUSED_CALLS gnu::flatten
#else
#define LAMINA_UNFUSED
#define LAMINA_UNFUSED_CALLS gnu::flatten, gnu::optimize("fp-contract=off")
#endif

namespace lamina::detail {

template <class Body>
[[LAMINA_UNFUSED_CALLS]] void call_unfused(const Body& body) {
  body();
}

#if defined(LAMINA_COMPILED) && defined(__x86_64__) && !defined(__AVX2__)
template <class Body>
[[gnu::target("avx2"), gnu::flatten]] void call_with_avx2(const Body& body) {
  body();
}

/// Calls `body`, whose plain loops lamina::compiled also holds vectorised for AVX2.
template <class Body>
void with_wide_vectors(const Body& body) {
  __builtin_cpu_supports("avx2") ? call_with_avx2(body) : call_unfused(body);
}
#else
template <class Body>
void with_wide_vectors(const Body& body) {
  call_unfused(body);
}
#endif

}  // namespace lamina::detail
