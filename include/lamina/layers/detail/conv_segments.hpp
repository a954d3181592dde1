#pragma once

#include <algorithm>
#include <span>

#include <lamina/core/batch.hpp>

namespace lamina::detail {

/// Throws unless the segments have a state each and `rows` in all.
template <class StreamState>
void check_segments(std::span<const Segment<StreamState>> segments, Index rows) {
  Index total = 0;
  for (const auto& segment : segments) {
    if (segment.state == nullptr || segment.rows < 0) throw InputError("a segment needs a state and 0 or more rows");
    if (std::any_of(segments.data(), &segment, [&](const auto& earlier) { return earlier.state == segment.state; })) {
      throw InputError("a state appears twice in one step");
    }
    total += segment.rows;
  }
  if (total != rows) throw InputError("the input has ", rows, " rows, and its segments ", total);
}

/// The segments of a part of each state, with `factor` times the rows, in pooled memory.
template <class Part, class Whole, Backend B>
HostTensor<Segment<Part>> segments_of(Context<B>& ctx, std::span<const Segment<Whole>> segments, auto part_of,
                                      Index factor = 1) {
  HostTensor<Segment<Part>> parts = ctx.template host_tensor<Segment<Part>>(1, std::ssize(segments));
  std::ranges::transform(segments, parts.data(), [&](const Segment<Whole>& segment) {
    return Segment<Part>{&part_of(*segment.state), segment.rows * factor};
  });
  return parts;
}

/// Stages x as the next rows of one stream, and advances its state.
template <Backend B, class StreamState>
Tensor<B> continue_stream(Context<B>& ctx, const auto& layer, View<B> x, StreamState& state) {
  const Segment<StreamState> only{&state, x.rows()};
  Tensor<B> y = layer.stage(ctx, x, std::span(&only, 1));
  state.advance();
  return y;
}

}  // namespace lamina::detail
