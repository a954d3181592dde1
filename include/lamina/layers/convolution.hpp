#pragma once

#include <algorithm>
#include <utility>

#include <lamina/core/batch.hpp>
#include <lamina/layers/projection.hpp>

namespace lamina {

/// With span = (kernel - 1) * dilation + 1. A transposed convolution cuts as many rows from its output as the plain
/// one adds to its input, mirrored.
enum class ConvPadding {
  none,
  causal,     ///< span - stride rows before the input, so that every `stride` rows give an output.
  symmetric,  ///< span / 2 rows before and (span - 1) / 2 after, so that stride 1 keeps the length.
};

/// What a convolution's padding holds.
enum class ConvFill {
  zeros,
  replicate,  ///< The nearest row of the input.
  reflect,    ///< The input mirrored about its first and its last row. Such a convolution does not stream.
};

template <Backend B>
class ConvState;

namespace detail {

template <Backend B>
class Convolution;

/// Does on the host what a replay skips of stage(), for a started stream whose step leaves as many rows as it found.
template <Backend B>
void restage(ConvState<B>& state) noexcept {
  state.next_.held = state.now_.held;
  state.next_.started = state.staged_ = true;
}

}  // namespace detail

/// The last rows that one stream has given to one convolution. A copy forks the stream.
template <Backend B>
class ConvState {
 public:
  ConvState(const ConvState& other) : ConvState(other.now_.rows.rows(), other.now_.rows.cols()) {
    now_.held = other.now_.held;
    now_.started = other.now_.started;
    const Index values = std::max<Index>(now_.held, 0) * now_.rows.cols();
    if (values > 0) B::Memory::copy(now_.rows.data(), other.now_.rows.data(), values * sizeof(float));
  }
  ConvState(ConvState&&) noexcept = default;
  ConvState& operator=(const ConvState& other) { return *this = ConvState(other); }
  ConvState& operator=(ConvState&&) noexcept = default;
  ~ConvState() = default;

  /// Moves on past the rows of the last stage().
  void advance() noexcept {
    if (std::exchange(staged_, false)) std::swap(now_, next_);
  }

  void reset() { now_.started = staged_ = false; }

 private:
  friend class detail::Convolution<B>;
  friend void detail::restage<B>(ConvState& state) noexcept;

  struct Tail {
    Tensor<B> rows;
    Index held = 0;  // From the start of the next window on. Negative where a stride skips rows yet to come.
    bool started = false;
  };

  ConvState(Index rows, Index cols) : now_{{rows, cols}}, next_{{rows, cols}} {}

  Tail now_;
  Tail next_;
  bool staged_ = false;
};

}  // namespace lamina
