#pragma once

#include <algorithm>
#include <concepts>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <lamina/layers/conv1d.hpp>
#include <lamina/layers/conv_transpose1d.hpp>

namespace lamina {
namespace detail {

template <Backend B>
void apply_elu(Context<B>& ctx, MutableView<B> y, View<B> x) {
  ctx(op::Activate{Activation::elu}, y, x);
}

}  // namespace detail

/// The sizes of one residual block of a SEANet.
struct SeanetBlockOptions {
  Index width = 0;
  Index inner = 0;
  Index kernel = 3;
  Index dilation = 1;
};

/// y = x + pointwise(ELU(conv(ELU(x)))), causally. Keys: `block.1.conv` and `block.3.conv`, with biases.
/// Its calls are those of Conv1d.
template <Backend B>
  requires Supports<B, op::Activate, op::Add>
class SeanetBlock {
 public:
  SeanetBlock(Scope<B> at, const SeanetBlockOptions& o)
      : name_(at.name()),
        conv_(at / "block.1.conv", {.in = o.width,
                                    .out = o.inner,
                                    .kernel = o.kernel,
                                    .dilation = o.dilation,
                                    .padding = ConvPadding::causal,
                                    .bias = true}),
        pointwise_(at / "block.3.conv", {.in = o.inner, .out = o.width, .bias = true}) {}

  ConvState<B> make_state() const { return conv_.make_state(); }
  Index output_rows(const ConvState<B>& /*state*/, Index rows) const { return rows; }

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    return around(ctx, x, [&] {
      const Tensor<B> activated = ctx.tensor(x.rows(), x.cols());
      detail::apply_elu<B>(ctx, activated, x);
      return conv_(ctx, activated);
    });
  }

  Tensor<B> operator()(Context<B>& ctx, View<B> x, ConvState<B>& state) const {
    return detail::continue_stream(ctx, *this, x, state);
  }

  Tensor<B> stage(Context<B>& ctx, View<B> x, std::span<const Segment<ConvState<B>>> segments) const {
    return around(ctx, x, [&] { return conv_.stage_after(ctx, x, segments, detail::apply_elu<B>); });
  }

 private:
  /// `convolve()` gives conv(ELU(x)).
  Tensor<B> around(Context<B>& ctx, View<B> x, auto convolve) const {
    return ctx.observe(name_, [&] {
      Tensor<B> y = convolve();
      detail::apply_elu<B>(ctx, y, y);
      y = pointwise_(ctx, y);
      ctx(op::Add{}, y, x);
      return y;
    });
  }

  std::string name_;
  Conv1d<B> conv_;
  Conv1d<B> pointwise_;
};

/// The sizes that a SEANet encoder and its decoder share.
struct SeanetOptions {
  bool decoder = false;       ///< From the latent to the signal; an encoder goes the other way.
  Index channels = 1;         ///< Of the signal.
  Index width = 0;            ///< Of the latent.
  Index filters = 0;          ///< The channels at the signal's rate, which double with each stride.
  std::vector<Index> ratios;  ///< The strides, in the decoder's order.
  Index blocks = 1;           ///< At each rate but the latent's.
  Index compress = 2;         ///< A block's width over its inner width.
  Index dilation_growth = 2;  ///< From one block to the next at the same rate.
  Index first_kernel = 7;
  Index block_kernel = 3;
  Index last_kernel = 3;
};

/// The states of a Seanet's layers, for one stream. A copy forks the stream.
template <Backend B>
struct SeanetState {
  std::vector<ConvState<B>> layers;

  void advance() noexcept {
    for (ConvState<B>& layer : layers) layer.advance();
  }
  void reset() {
    for (ConvState<B>& layer : layers) layer.reset();
  }
};

/// A causal SEANet encoder or decoder. Keys: `layers.N`, in whose numbers each ELU leaves a gap. The first and the last
/// convolution are not quantised. Its calls are those of Conv1d.
template <Backend B>
class Seanet {
 public:
  Seanet(Scope<B> at, const SeanetOptions& o) : name_(at.name()) {
    detail::check_positive(at.prefix(), {o.filters, o.blocks, o.compress, o.dilation_growth});
    if (o.ratios.size() > 16 || o.filters > 1 << 20) throw InputError(at.prefix(), ": too many strides or filters");
    Index width = o.filters << (o.decoder ? o.ratios.size() : 0);
    add_conv(at.sensitive(), o.decoder ? o.width : o.channels, width, o.first_kernel, 1);
    for (std::size_t stage = 0; stage < o.ratios.size(); ++stage) {
      const Index stride = o.ratios[o.decoder ? stage : o.ratios.size() - 1 - stage];
      if (o.decoder) {
        const ConvTranspose1dOptions widen{width, width / 2, 2 * stride, stride, 1, ConvPadding::causal, true};
        layers_.emplace_back(ConvTranspose1d<B>(next_scope(at, true) / "conv", widen));
        add_blocks(at, width /= 2, o);
      } else {
        add_blocks(at, width, o);
        add_conv(at, width, 2 * width, 2 * stride, stride);
        width *= 2;
      }
    }
    add_conv(at.sensitive(), width, o.decoder ? o.channels : o.width, o.last_kernel, 1);
  }

  SeanetState<B> make_state() const {
    SeanetState<B> state;
    for (const Step& layer : layers_) {
      state.layers.push_back(std::visit([](const auto& known) { return known.make_state(); }, layer));
    }
    return state;
  }

  Index output_rows(const SeanetState<B>& state, Index rows) const {
    check(state);
    for (std::size_t at = 0; at < layers_.size(); ++at) rows = output_rows(at, state.layers[at], rows);
    return rows;
  }

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    SeanetState<B> state = make_state();
    return (*this)(ctx, x, state);
  }

  Tensor<B> operator()(Context<B>& ctx, View<B> x, SeanetState<B>& state) const {
    return detail::continue_stream(ctx, *this, x, state);
  }

  Tensor<B> stage(Context<B>& ctx, View<B> x, std::span<const Segment<SeanetState<B>>> segments) const {
    detail::check_segments(segments, x.rows());
    const auto first_layer = [&](SeanetState<B>& state) -> ConvState<B>& { return check(state), state.layers[0]; };
    const auto parts = detail::segments_of<ConvState<B>>(ctx, segments, first_layer);
    return ctx.observe(name_, [&] {
      Tensor<B> y;
      for (std::size_t at = 0; at < layers_.size(); ++at) {
        const auto stage_layer = [&]<class Layer>(const Layer& layer) {
          if constexpr (std::same_as<Layer, SeanetBlock<B>>) {
            return layer.stage(ctx, x, parts.span());
          } else {
            return layer.stage_after(ctx, x, parts.span(), at > 0 ? &detail::apply_elu<B> : nullptr);
          }
        };
        x = y = std::visit(stage_layer, layers_[at]);
        for (auto& part : parts.span()) part = {part.state + 1, output_rows(at, *part.state, part.rows)};
      }
      return y;
    });
  }

 private:
  using Step = std::variant<Conv1d<B>, ConvTranspose1d<B>, SeanetBlock<B>>;

  /// An ELU precedes every layer but the first and the blocks, and takes a number.
  Scope<B> next_scope(const Scope<B>& at, bool after_elu) const {
    const auto is_block = [](const Step& layer) { return std::holds_alternative<SeanetBlock<B>>(layer); };
    const Index taken = 2 * std::ssize(layers_) - 1 - std::ranges::count_if(layers_, is_block);
    return at / "layers" / (taken + (after_elu ? 1 : 0));
  }

  void add_conv(const Scope<B>& at, Index in, Index out, Index kernel, Index stride) {
    const Conv1dOptions options{in, out, kernel, stride, 1, 1, ConvPadding::causal, ConvFill::zeros, true};
    layers_.emplace_back(Conv1d<B>(next_scope(at, true) / "conv", options));
  }

  void add_blocks(const Scope<B>& at, Index width, const SeanetOptions& o) {
    for (Index block = 0, dilation = 1; block < o.blocks; ++block, dilation *= o.dilation_growth) {
      layers_.emplace_back(
          SeanetBlock<B>(next_scope(at, false), {width, width / o.compress, o.block_kernel, dilation}));
    }
  }

  void check(const SeanetState<B>& state) const {
    if (state.layers.size() != layers_.size()) throw InputError(name_, ": the state was made for another model");
  }

  Index output_rows(std::size_t layer, const ConvState<B>& state, Index rows) const {
    return std::visit([&](const auto& known) { return known.output_rows(state, rows); }, layers_[layer]);
  }

  std::string name_;
  std::vector<Step> layers_;
};

}  // namespace lamina
