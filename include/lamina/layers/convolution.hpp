#pragma once

#include <algorithm>
#include <span>
#include <string>

#include <lamina/core/batch.hpp>
#include <lamina/layers/conv_kernel.hpp>

namespace lamina {

/// With span = (kernel - 1) * dilation + 1. A transposed convolution cuts as many rows from its output as the plain
/// one adds to its input, mirrored.
enum class ConvPadding {
  none,
  causal,     ///< span - stride rows before the input, so that every `stride` rows give an output.
  symmetric,  ///< span / 2 rows before and (span - 1) / 2 after, so that stride 1 keeps the length.
};

enum class ConvFill {
  zeros,
  replicate,  ///< The nearest row of the input.
};

namespace detail {

template <Backend B>
class Convolution;

}  // namespace detail

/// The last rows that one stream has given to one convolution. A copy forks the stream.
template <Backend B>
class ConvState {
 public:
  ConvState(const ConvState& other) : ConvState(other.tail_.rows(), other.tail_.cols()) {
    held_ = other.held_;
    started_ = other.started_;
    if (held_ > 0) B::Memory::copy(tail_.data(), other.tail_.data(), held_ * tail_.cols() * sizeof(float));
  }
  ConvState(ConvState&&) noexcept = default;
  ConvState& operator=(const ConvState& other) { return *this = ConvState(other); }
  ConvState& operator=(ConvState&&) noexcept = default;
  ~ConvState() = default;

  void reset() {
    held_ = 0;
    started_ = false;
  }

 private:
  friend class detail::Convolution<B>;

  ConvState(Index rows, Index cols) : tail_(rows, cols) {}

  Tensor<B> tail_;
  Index held_ = 0;  // From the start of the next window on. Negative where a stride skips rows yet to come.
  bool started_ = false;
};

namespace detail {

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
    return rows == 0 ? 0 : shape().windows((state.started_ ? state.held_ : margins_.before) + rows) * shape().phases;
  }

  /// x holds the next rows of each stream, any number of them; the result, the output_rows() of each.
  Tensor<B> operator()(Context<B>& ctx, View<B> x, Segments segments) const {
    check(x, segments);
    const HostTensor<ConvSignal<B>> signals = ctx.template host_tensor<ConvSignal<B>>(1, std::ssize(segments));
    Index outputs = 0;
    for (Index at = 0, first = 0; at < signals.size(); first += segments[at++].rows) {
      signals.data()[at] = continued(*segments[at].state, x.slice_rows(first, segments[at].rows));
      outputs += output_rows(*segments[at].state, segments[at].rows);
    }
    Tensor<B> y = ctx.observe(name_, [&] {
      Tensor<B> all = ctx.tensor(outputs, shape().out);
      kernel_(ctx, all.reshaped(kernel_.width()), signals.span());
      return all;
    });
    for (Index at = 0; at < signals.size(); ++at) advance(ctx, segments[at], signals.data()[at]);
    return y;
  }

  Tensor<B> operator()(Context<B>& ctx, View<B> x, ConvState<B>& state) const {
    const Segment<ConvState<B>> only{&state, x.rows()};
    return (*this)(ctx, x, Segments(&only, 1));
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
    const ConvSignal<B> signal{{margin(x, 0, margins_.before), x, margin(x, x.rows() - 1, margins_.after)}};
    kernel_(ctx, y.reshaped(kernel_.width()), {&signal, 1});
    return y;
  }

 private:
  void check_width(View<B> x) const {
    if (x.cols() != shape().in) throw InputError(name_, ": the input has ", x.cols(), " channels, not ", shape().in);
  }

  void check(View<B> x, Segments segments) const {
    check_width(x);
    Index rows = 0;
    for (const auto& segment : segments) {
      const ConvState<B>* state = segment.state;
      if (state == nullptr || segment.rows < 0) throw InputError("a segment needs a state and 0 or more rows");
      if (!streams_ || state->tail_.rows() != shape().span() - 1 || state->tail_.cols() != shape().in) {
        throw InputError(name_, ": the state was made for another convolution");
      }
      if (std::any_of(segments.data(), &segment, [&](const auto& earlier) { return earlier.state == state; })) {
        throw InputError("a state appears twice in one step");
      }
      rows += segment.rows;
    }
    if (rows != x.rows()) throw InputError(name_, ": the input has ", x.rows(), " rows, and its segments ", rows);
  }

  View<B> margin(View<B> x, Index nearest, Index rows) const {
    return (margins_.fill == ConvFill::zeros ? View<B>(zeros_) : x.slice_rows(nearest, 1)).broadcast(rows);
  }

  /// A stream's signal from the start of its next window on.
  ConvSignal<B> continued(const ConvState<B>& state, View<B> x) const {
    if (x.rows() == 0) return {};
    if (!state.started_) return {{margin(x, 0, margins_.before), x}};
    const Index skipped = std::clamp<Index>(-state.held_, 0, x.rows());
    return {{state.tail_.slice_rows(0, std::max<Index>(state.held_, 0)), x.slice_rows(skipped, x.rows() - skipped)}};
  }

  void advance(Context<B>& ctx, const Segment<ConvState<B>>& segment, const ConvSignal<B>& signal) const {
    if (segment.rows == 0) return;
    ConvState<B>& state = *segment.state;
    const Index used = shape().windows(signal.rows()) * shape().stride;
    const Index held = (state.started_ ? state.held_ : margins_.before) + segment.rows - used;
    if (held > 0) {
      Tensor<B> storage;  // For a tail that keeps some of its own rows.
      ctx(op::Copy{}, state.tail_.slice_rows(0, held), signal.block(ctx, storage, used, held, 0, shape().in));
    }
    state.held_ = held;
    state.started_ = true;
  }

  std::string name_;
  ConvKernel<B> kernel_;
  ConvMargins margins_;
  Parameter<B> zeros_;
  bool streams_;
};

}  // namespace detail
}  // namespace lamina
