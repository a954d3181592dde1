#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <lamina/layers/convolution.hpp>
#include <lamina/layers/detail/conv_kernel.hpp>
#include <lamina/layers/detail/conv_segments.hpp>

namespace lamina::detail {

/// The rows that surround a whole input.
struct ConvMargins {
  Index before = 0;
  Index after = 0;
  ConvFill fill = ConvFill::zeros;
};

inline void check_conv_sizes(const std::string& layer, const ConvShape& shape) {
  for (const Index size : {shape.in, shape.out, shape.taps, shape.stride, shape.dilation, shape.groups}) {
    check_positive(layer, {size});
    if (size > Index{1} << 20) throw InputError(layer, ": ", size, " is too large a size for a convolution");
  }
  if (shape.in % shape.groups != 0 || shape.out % shape.groups != 0) {
    throw InputError(layer, ": ", shape.groups, " groups do not divide ", shape.in, " and ", shape.out, " channels");
  }
}

/// What Conv1d and ConvTranspose1d share: a kernel applied to a whole input, or to the next rows of streams.
template <Backend B>
class Convolution {
 public:
  using Segments = std::span<const Segment<ConvState<B>>>;

  ConvState<B> make_state() const {
    if (!streams_) throw InputError(name_, ": a convolution with this padding cannot stream");
    return {shape().span() - 1, shape().in};
  }

  /// The outputs that `rows` more rows of a stream complete.
  Index output_rows(const ConvState<B>& state, Index rows) const {
    return rows == 0 ? 0 : shape().windows(held_by(state) + rows) * shape().phases;
  }

  /// x holds the next rows of each stream, any number of them; the result, the output_rows() of each. The caller
  /// advances the states, once the rest of its step has succeeded too.
  Tensor<B> stage(Context<B>& ctx, View<B> x, Segments segments) const {
    return stage_after(ctx, x, segments, nullptr);
  }

  /// For lamina's own layers: the same on prelude(x). The padding must be zeros.
  Tensor<B> stage_after(Context<B>& ctx, View<B> x, Segments segments, ConvPrelude<B> prelude) const {
    check(x, segments);
    const HostTensor<ConvSignal<B>> signals = ctx.template host_tensor<ConvSignal<B>>(1, std::ssize(segments));
    Index outputs = 0;
    for (Index at = 0, first = 0; at < signals.size(); first += segments[at++].rows) {
      signals.data()[at] = continued(*segments[at].state, x.slice_rows(first, segments[at].rows));
      signals.data()[at].prelude = prelude;
      outputs += output_rows(*segments[at].state, segments[at].rows);
    }
    Tensor<B> y = ctx.observe(name_, [&] {
      Tensor<B> all = ctx.tensor(outputs, shape().out);
      kernel_(ctx, all.reshaped(kernel_.width()), signals.span());
      return all;
    });
    for (Index at = 0; at < signals.size(); ++at) stage_tail(ctx, segments[at], signals.data()[at]);
    return y;
  }

  /// Continues one stream.
  Tensor<B> operator()(Context<B>& ctx, View<B> x, ConvState<B>& state) const {
    return detail::continue_stream(ctx, *this, x, state);
  }

 protected:
  Convolution(const Scope<B>& at, ConvKernel<B> kernel, const ConvMargins& margins, bool streams)
      : name_(at.name()),
        kernel_(std::move(kernel)),
        margins_(margins),
        zeros_(at.build_constant(shape().in, [&] { return std::vector<float>(shape().in); })),
        streams_(streams) {}

  const std::string& name() const { return name_; }
  const ConvShape& shape() const { return kernel_.shape(); }

  Index whole_rows(Index rows) const {
    return rows == 0 ? 0 : shape().windows(margins_.before + rows + margins_.after) * shape().phases;
  }

  /// The outputs of a whole input.
  Tensor<B> whole(Context<B>& ctx, View<B> x) const {
    check_width(x);
    Tensor<B> y = ctx.tensor(whole_rows(x.rows()), shape().out);
    if (y.empty()) return y;
    ConvSignal<B> signal{{margin(x, 0, margins_.before), x, margin(x, x.rows() - 1, margins_.after)}};
    Tensor<B> mirrored;
    if (margins_.fill == ConvFill::reflect) {
      mirrored = mirror(ctx, x);
      signal = {{mirrored.slice_rows(0, margins_.before), x, mirrored.slice_rows(margins_.before, margins_.after)}};
    }
    kernel_(ctx, y.reshaped(kernel_.width()), {&signal, 1});
    return y;
  }

 private:
  void check_width(View<B> x) const {
    if (x.cols() != shape().in) throw InputError(name_, ": the input has ", x.cols(), " channels, not ", shape().in);
  }

  void check(View<B> x, Segments segments) const {
    check_width(x);
    check_segments(segments, x.rows());
    for (const auto& segment : segments) {
      const Tensor<B>& tail = segment.state->now_.rows;
      if (!streams_ || tail.rows() != shape().span() - 1 || tail.cols() != shape().in) {
        throw InputError(name_, ": the state was made for another convolution");
      }
    }
  }

  Index held_by(const ConvState<B>& state) const { return state.now_.started ? state.now_.held : margins_.before; }

  View<B> margin(View<B> x, Index nearest, Index rows) const {
    return (margins_.fill == ConvFill::zeros ? View<B>(zeros_) : x.slice_rows(nearest, 1)).broadcast(rows);
  }

  /// The rows before x, and then those after it.
  Tensor<B> mirror(Context<B>& ctx, View<B> x) const {
    const auto [before, after, fill] = margins_;
    if (x.rows() <= std::max(before, after))
      throw InputError(name_, ": reflection needs more than ", std::max(before, after), " rows, not ", x.rows());
    Tensor<B> rows = ctx.tensor(before + after, x.cols());
    for (Index at = 0; at < rows.rows(); ++at) {
      ctx(op::Copy{}, rows.slice_rows(at, 1),
          x.slice_rows(at < before ? before - at : x.rows() - 2 - (at - before), 1));
    }
    return rows;
  }

  /// A stream's signal from the start of its next window on.
  ConvSignal<B> continued(const ConvState<B>& state, View<B> x) const {
    if (x.rows() == 0) return {};
    const auto& [tail, held, started] = state.now_;
    if (!started) return {{margin(x, 0, margins_.before), x}};
    const Index skipped = std::clamp<Index>(-held, 0, x.rows());
    return {{tail.slice_rows(0, std::max<Index>(held, 0)), x.slice_rows(skipped, x.rows() - skipped)}};
  }

  void stage_tail(Context<B>& ctx, const Segment<ConvState<B>>& segment, const ConvSignal<B>& signal) const {
    ConvState<B>& state = *segment.state;
    state.staged_ = false;
    if (segment.rows == 0) return;
    const Index used = shape().windows(signal.rows()) * shape().stride;
    state.next_.held = held_by(state) + segment.rows - used;
    if (state.next_.held > 0) signal.copy(ctx, state.next_.rows.slice_rows(0, state.next_.held), used);
    state.next_.started = state.staged_ = true;
  }

  std::string name_;
  ConvKernel<B> kernel_;
  ConvMargins margins_;
  Parameter<B> zeros_;
  bool streams_;
};

}  // namespace lamina::detail
