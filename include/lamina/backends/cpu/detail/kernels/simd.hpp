#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <functional>
#include <limits>

#include <lamina/backends/cpu/detail/isa/select.hpp>
#include <lamina/core/types.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr Index kCacheLine = 64;

/// How far ahead of a stream of weights to prefetch, in bytes.
inline constexpr Index kReadAhead = 256;

LAMINA_INLINE Floats load(const float* from) { return Floats::load_unaligned(from); }
LAMINA_INLINE void store(float* to, Floats values) { values.store_unaligned(to); }

LAMINA_INLINE Ints load_words(const std::byte* from) {
  return Ints::load_unaligned(reinterpret_cast<const std::int32_t*>(from));
}

/// Loads `count` values, or a whole vector if there are that many; the other lanes are 0.
template <class T>
LAMINA_INLINE Floats load(const T* from, Index count) {
  if (count >= kLanes) return load(from);
  std::array<T, kLanes> padded{};
  std::memcpy(padded.data(), from, count * sizeof(T));
  return load(padded.data());
}

LAMINA_INLINE void store(float* to, Floats values, Index count) {
  if (count >= kLanes) return store(to, values);
  std::memcpy(to, std::bit_cast<std::array<float, kLanes>>(values).data(), count * sizeof(float));
}

/// Calls `body(at, count)` for each vector of a run. Only the last can be short, and only it pays for that.
template <class Body>
LAMINA_INLINE void for_each_vector(Index size, Body body) {
  Index at = 0;
  for (; at + kLanes <= size; at += kLanes) body(at, Index{kLanes});
  if (at < size) body(at, size - at);
}

/// 0, 1, 2, ...
LAMINA_INLINE Floats lane_numbers() {
  static constexpr std::array<float, 16> numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(numbers.data());
}

/// Sets the lanes from `count` on to `fill`.
LAMINA_INLINE Floats keep_first(Floats values, Index count, float fill) {
  if (count >= kLanes) return values;
  return xsimd::select(lane_numbers() < Floats(static_cast<float>(count)), values, Floats(fill));
}

/// Four floats in the compiler's own vector type, which can be shuffled on any processor.
using Quad [[gnu::vector_size(16)]] = float;

template <class Combine>
LAMINA_INLINE float fold(Floats values, Combine combine) {
  Quad quads[kLanes / 4];
  std::memcpy(quads, &values, sizeof(quads));
  Quad quad = quads[0];
  LAMINA_UNROLL
  for (int at = 1; at < kLanes / 4; ++at) quad = combine(quad, quads[at]);
  quad = combine(quad, __builtin_shufflevector(quad, quad, 2, 3, 0, 1));
  return combine(quad, __builtin_shufflevector(quad, quad, 1, 0, 3, 2))[0];
}

LAMINA_INLINE float sum_of(Floats values) { return fold(values, std::plus{}); }
LAMINA_INLINE float max_of(Floats values) {
  return fold(values, [](Quad a, Quad b) { return a > b ? a : b; });
}

/// Asks for the lines of `bytes` bytes that start `ahead` bytes after `from`, which need not be valid addresses.
template <bool ToWrite = false>
LAMINA_INLINE void prefetch(const void* from, Index ahead, Index bytes = kCacheLine) {
  const auto first = reinterpret_cast<std::uintptr_t>(from) + ahead;
  LAMINA_UNROLL
  for (Index at = 0; at < bytes; at += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(first + at), ToWrite);  // NOLINT(performance-no-int-to-ptr)
  }
}

/// to[c][r] = from[r][c]
inline void transpose(const float* from, Index from_stride, Index rows, Index cols, float* to, Index to_stride) {
  const Index whole_rows = rows / 4 * 4;
  const Index whole_cols = cols / 4 * 4;
  for (Index row = 0; row < whole_rows; row += 4) {
    for (Index col = 0; col < whole_cols; col += 4) {
      Quad quads[4];
      LAMINA_UNROLL
      for (int at = 0; at < 4; ++at) std::memcpy(&quads[at], from + (row + at) * from_stride + col, 16);
      LAMINA_UNROLL
      for (int round = 0; round < 2; ++round) {
        const Quad zipped[4] = {__builtin_shufflevector(quads[0], quads[2], 0, 4, 1, 5),
                                __builtin_shufflevector(quads[0], quads[2], 2, 6, 3, 7),
                                __builtin_shufflevector(quads[1], quads[3], 0, 4, 1, 5),
                                __builtin_shufflevector(quads[1], quads[3], 2, 6, 3, 7)};
        LAMINA_UNROLL
        for (int at = 0; at < 4; ++at) quads[at] = zipped[at];
      }
      LAMINA_UNROLL
      for (int at = 0; at < 4; ++at) std::memcpy(to + (col + at) * to_stride + row, &quads[at], 16);
    }
  }
  for (Index row = 0; row < rows; ++row) {
    for (Index col = row < whole_rows ? whole_cols : 0; col < cols; ++col) {
      to[col * to_stride + row] = from[row * from_stride + col];
    }
  }
}

/// Rows `stride` elements apart, without a view's sizes and checks.
template <class T>
struct Strided {
  T* data;
  Index stride;

  T* operator[](Index row) const { return data + row * stride; }
};

/// As many rows of two vectors as leave registers for the operands.
inline constexpr int kTileRows = kRegisters >= 32 ? 12 : 6;

/// Each lane of an operand holds one float.
struct SingleFloats {
  LAMINA_INLINE static Floats add(Floats sum, Floats a, Floats b) { return fma(a, b, sum); }
};

struct NothingAhead {
  void operator()(const void* /*b*/) const {}
};

/// c[Rows, Vectors * kLanes] += a[Rows, depth] b[depth, Vectors * kLanes], or = if `fresh`. It is the inner loop of
/// every float product and of attention. Each sum runs over the depth in order, whatever the size of the tile.
/// It shows each row of b to `ahead`, which may prefetch what lies beyond it.
template <int Rows, int Vectors, class T, class Lanes = SingleFloats, class Ahead = NothingAhead>
LAMINA_INLINE void multiply_tile(Strided<float> c, bool fresh, Strided<const float> a, Strided<const T> b, Index depth,
                                 Ahead ahead = {}) {
  Floats sums[Rows][Vectors];
  LAMINA_UNROLL
  for (int row = 0; row < Rows; ++row) {
    LAMINA_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[row][v] = fresh ? Floats(0.0F) : load(c[row] + v * kLanes);
  }
  _Pragma("GCC unroll 2")
  for (Index at = 0; at < depth; ++at) {
    ahead(b[at]);
    Floats right[Vectors];
    LAMINA_UNROLL
    for (int v = 0; v < Vectors; ++v) right[v] = load(b[at] + v * kLanes);
    LAMINA_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const Floats left(a[row][at]);
      LAMINA_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[row][v] = Lanes::add(sums[row][v], left, right[v]);
    }
  }
  LAMINA_UNROLL
  for (int row = 0; row < Rows; ++row) {
    LAMINA_UNROLL
    for (int v = 0; v < Vectors; ++v) store(c[row] + v * kLanes, sums[row][v]);
  }
}

/// multiply_tile for any number of rows, `Width` columns wide. It prefetches as many bytes as b has, from `ahead`
/// bytes beyond its start, and in order whatever its stride: memory is faster so.
template <Index Width, class T>
void multiply_strip(Index rows, Strided<float> c, bool fresh, Strided<const float> a, Strided<const T> b, Index depth,
                    Index ahead = 0) {
  const auto fetch = [first = b.data, ahead](const T* /*line*/) mutable {
    prefetch(first, ahead);
    ahead += Width * sizeof(T);
  };
  Index row = 0;
  const auto take = [&]<int Rows, int Vectors>() __attribute__((always_inline)) {
    for (; row + Rows <= rows; row += Rows) {
      for (Index col = 0; col < Width; col += Vectors * kLanes) {
        multiply_tile<Rows, Vectors, T>({c[row] + col, c.stride}, fresh, {a[row], a.stride}, {b.data + col, b.stride},
                                        depth, fetch);
      }
    }
  };
  constexpr int wide = std::min<int>(4, Width / kLanes);
  take.template operator()<6, 2>();
  take.template operator()<3, wide>();
  take.template operator()<2, wide>();
  take.template operator()<1, wide>();
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
