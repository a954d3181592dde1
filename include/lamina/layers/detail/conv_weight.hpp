#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <lamina/checkpoint/scope.hpp>
#include <lamina/layers/conv_weights.hpp>

namespace lamina::detail {

/// The [outer, inner, taps] weight of a convolution, in whichever form it is stored.
class ConvWeight {
 public:
  template <Backend B>
  ConvWeight(const Scope<B>& at, const Shape& shape, Index fan_in, WeightNorm norm)
      : norm_(at.find("weight") ? WeightNorm::none : norm),
        direction_(at.require(norm_ == WeightNorm::none ? "weight" : norm_keys(at)[1], shape,
                              {.deviation = 1.0F / std::sqrt(static_cast<float>(fan_in))})) {
    if (norm_ == WeightNorm::none) return;
    const Shape lengths = norm_ == WeightNorm::per_tap ? Shape{1, 1, shape[2]} : Shape{shape[0], 1, 1};
    length_ = at.require(norm_keys(at)[0], lengths, {.mean = 1.0F, .deviation = 0.1F});
  }

  /// The weights as a [rows, cols] matrix of their own dtype, in which element `place(outer, inner, tap)` is that
  /// weight and all others are zero.
  StoredTensor arranged(Index rows, Index cols, auto place) const {
    const StoredTensor weight = read();
    const Shape& shape = weight.shape();
    const auto fill = [&](std::span<std::byte> to) {
      if (rows * cols != weight.size()) std::ranges::fill(to, std::byte{});
      visit_weight_type(weight.dtype(), [&]<class T>(T) {
        const std::byte* from = weight.bytes().data();
        // In blocks of the first axis, so that either axis may become the contiguous one.
        constexpr Index block = 32;
        const auto [outers, inners, taps] = std::array{shape[0], shape[1], shape[2]};
        for (Index first = 0; first < outers; first += block) {
          for (Index inner = 0; inner < inners; ++inner) {
            for (Index outer = first; outer < std::min(first + block, outers); ++outer) {
              for (Index tap = 0; tap < taps; ++tap) {
                std::memcpy(to.data() + place(outer, inner, tap) * sizeof(T),
                            from + ((outer * inners + inner) * taps + tap) * sizeof(T), sizeof(T));
              }
            }
          }
        }
      });
      weight.release();
    };
    return {{weight.dtype(), {rows, cols}}, fill};
  }

  /// With any weight norm folded in, which makes it float32.
  StoredTensor read() const;

 private:
  /// Of g and of v.
  template <Backend B>
  static std::array<const char*, 2> norm_keys(const Scope<B>& at) {
    const std::array newer{"parametrizations.weight.original0", "parametrizations.weight.original1"};
    return at.find(newer[0]) || at.find(newer[1]) ? newer : std::array{"weight_g", "weight_v"};
  }

  WeightNorm norm_;
  WeightRef direction_;
  std::optional<WeightRef> length_;
};

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/layers/detail/conv_weight.ipp>
#endif
