#pragma once

#include <span>
#include <utility>
#include <vector>

#include <lamina/core/detail/step_recorder.hpp>
#include <lamina/layers/seanet.hpp>

namespace lamina {

template <Backend B, Projection<B> P>
class Mimi;

/// The limits of one stream through Mimi.
struct MimiStateOptions {
  Index step_frames = 32;  ///< The most frames that the stream may have in one step; longer inputs are cut to it.
};

/// One stream through Mimi in one direction. Its size is fixed, and a copy forks the stream.
template <Backend B, bool Encoding>
class MimiState {
 public:
  /// The whole frames so far.
  Index frames() const { return transformer_.position() / 2; }
  Index step_frames() const { return transformer_.step_rows() / 2; }

  void reset() {
    seanet_.reset();
    transformer_.reset();
    resampler_.reset();
    pending_samples_ = 0;
  }

 private:
  template <Backend Any, Projection<Any> P>
  friend class Mimi;

  MimiState(SeanetState<B> seanet, State<B> transformer, ConvState<B> resampler, Index frame_size)
      : seanet_(std::move(seanet)),
        transformer_(std::move(transformer)),
        resampler_(std::move(resampler)),
        pending_(Encoding ? frame_size : 0) {}

  /// Every whole frame leaves each convolution the same number of rows.
  void restage_convolutions() noexcept {
    for (ConvState<B>& layer : seanet_.layers) detail::restage(layer);
    detail::restage(resampler_);
  }

  void advance_convolutions() noexcept {
    seanet_.advance();
    resampler_.advance();
    swapped_ = !swapped_;
  }

  detail::StepRecorder<B> recorder_;  // First, so that an assignment drops the recordings before the buffers they name.
  bool swapped_ = false;              // Which of its two buffers each convolution reads.
  SeanetState<B> seanet_;
  State<B> transformer_;
  ConvState<B> resampler_;
  std::vector<float> pending_;  // Samples short of a frame.
  Index pending_samples_ = 0;
};

/// A stream of samples on its way to codes.
template <Backend B>
using MimiEncoderState = MimiState<B, true>;
/// A stream of codes on its way to samples.
template <Backend B>
using MimiDecoderState = MimiState<B, false>;

}  // namespace lamina
