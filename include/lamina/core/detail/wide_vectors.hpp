#pragma once

namespace lamina::detail {

#if defined(LAMINA_COMPILED) && defined(__x86_64__) && !defined(__AVX2__)
template <class Body>
[[gnu::target("avx2"), gnu::flatten]] void call_with_avx2(const Body& body) {
  body();
}

/// Calls `body`, whose plain loops lamina::compiled also holds vectorised for AVX2. That copy fuses no multiply-add,
/// so both give the same bits.
template <class Body>
void with_wide_vectors(const Body& body) {
  __builtin_cpu_supports("avx2") ? call_with_avx2(body) : body();
}
#else
template <class Body>
void with_wide_vectors(const Body& body) {
  body();
}
#endif

}  // namespace lamina::detail
