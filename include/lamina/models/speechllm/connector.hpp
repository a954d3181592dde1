#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include <lamina/layers/conv1d.hpp>

namespace lamina {

/// The widths of the encoder's frames (`in`) and of the decoder's embeddings (`out`).
struct ConnectorOptions {
  Index in = 0;
  Index out = 0;
};

/// SpeechLLM's bridge from an encoder's frames to a decoder's embeddings, at half their rate: three times a ReLU and
/// an unpadded convolution. Keys: `layer.1`, `layer.3` and `layer.5`.
template <Backend B>
  requires Supports<B, op::Activate>
class Connector {
 public:
  Connector(Scope<B> at, const ConnectorOptions& o)
      : name_(at.name()),
        convs_{conv(at / "layer.1", o.in, o.out / 2, 1), conv(at / "layer.3", o.out / 2, o.out, 2),
               conv(at / "layer.5", o.out, o.out, 1)} {}

  /// No rows for fewer than 17 frames.
  Tensor<B> operator()(Context<B>& ctx, View<B> frames) const {
    return ctx.observe(name_, [&] {
      Tensor<B> x = ctx.copy(frames);
      for (const Conv1d<B>& layer : convs_) {
        ctx(op::Activate{Activation::relu}, x, x);
        x = layer(ctx, x);
      }
      return x;
    });
  }

 private:
  static Conv1d<B> conv(const Scope<B>& at, Index in, Index out, Index stride) {
    return {at, {.in = in, .out = out, .kernel = 5, .stride = stride, .bias = true}};
  }

  std::string name_;
  std::array<Conv1d<B>, 3> convs_;
};

namespace detail {

/// The rows that a Connector makes of `frames`.
constexpr Index connector_rows(Index frames) { return std::max<Index>(0, (frames - 9) / 2 - 3); }

}  // namespace detail
}  // namespace lamina
