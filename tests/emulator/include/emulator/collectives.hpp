// Barriers, shuffles and votes: the only places where a thread gives way to another.
#pragma once

#include <cstdint>
#include <cstring>

namespace lamina::emulator {

enum class Collective { sync, ballot, index, up, down, butterfly, instruction };

/// A place in a kernel's source.
struct Site {
  const char* file;
  int line;
};

/// Waits for the whole block, and counts the threads whose `vote` is true.
int meet_block(Site site, bool vote);

/// Waits for the lanes of `mask`, and returns the caller's share of their values.
std::uint64_t meet_warp(Collective kind, unsigned mask, std::uint64_t value = 0, unsigned operand = 0, int width = 32);

template <class T>
T shuffle(Collective kind, unsigned mask, T value, unsigned operand, int width) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t));
  std::uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const void*>(&value), sizeof value);
  bits = meet_warp(kind, mask, bits, operand, width);
  std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

}  // namespace lamina::emulator

inline void __syncthreads(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  lamina::emulator::meet_block({file, line}, false);
}
inline int __syncthreads_count(int vote, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  return lamina::emulator::meet_block({file, line}, vote != 0);
}
inline int __syncthreads_or(int vote, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  return __syncthreads_count(vote, file, line) != 0;
}
inline int __syncthreads_and(int vote, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  return __syncthreads_count(vote == 0, file, line) == 0;
}

inline void __syncwarp(unsigned mask = ~0U) { lamina::emulator::meet_warp(lamina::emulator::Collective::sync, mask); }

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return static_cast<unsigned>(lamina::emulator::meet_warp(lamina::emulator::Collective::ballot, mask, vote != 0));
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) == mask; }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int width = 32) {
  return lamina::emulator::shuffle(lamina::emulator::Collective::index, mask, value, lane, width);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  return lamina::emulator::shuffle(lamina::emulator::Collective::up, mask, value, delta, width);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  return lamina::emulator::shuffle(lamina::emulator::Collective::down, mask, value, delta, width);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lane_mask, int width = 32) {
  return lamina::emulator::shuffle(lamina::emulator::Collective::butterfly, mask, value, lane_mask, width);
}
