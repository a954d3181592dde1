// Threads never overlap, so atomics are plain updates and fences have nothing to order.
#pragma once

#include <type_traits>
#include <utility>

inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

template <class T>
T atomicExch(T* at, std::type_identity_t<T> value) {
  return std::exchange(*at, value);
}
template <class T>
T atomicAdd(T* at, std::type_identity_t<T> value) {
  return std::exchange(*at, *at + value);
}
template <class T>
T atomicSub(T* at, std::type_identity_t<T> value) {
  return std::exchange(*at, *at - value);
}
template <class T>
T atomicMin(T* at, std::type_identity_t<T> value) {
  return std::exchange(*at, value < *at ? value : *at);
}
template <class T>
T atomicMax(T* at, std::type_identity_t<T> value) {
  return std::exchange(*at, value > *at ? value : *at);
}
template <class T>
T atomicAnd(T* at, std::type_identity_t<T> value) {
  return std::exchange(*at, *at & value);
}
template <class T>
T atomicOr(T* at, std::type_identity_t<T> value) {
  return std::exchange(*at, *at | value);
}
template <class T>
T atomicXor(T* at, std::type_identity_t<T> value) {
  return std::exchange(*at, *at ^ value);
}
template <class T>
T atomicCAS(T* at, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return std::exchange(*at, *at == expected ? value : *at);
}
inline unsigned atomicInc(unsigned* at, unsigned limit) { return std::exchange(*at, *at >= limit ? 0 : *at + 1); }
inline unsigned atomicDec(unsigned* at, unsigned limit) {
  return std::exchange(*at, *at == 0 || *at > limit ? limit : *at - 1);
}
