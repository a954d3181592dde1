#pragma once

#include <span>
#include <vector>

#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/pooling.hpp>
#include <lamina/models/ecapa/detail/blocks.hpp>

namespace lamina {

/// SpeechBrain's ECAPA-TDNN, which tells speakers apart. It is not quantised on load. Its parts, by their keys:
///
///     blocks.0        A convolution, ReLU and BatchNorm
///     blocks.1 to 3   Res2Net blocks with squeeze and excitation
///     mfa             As the first, over the outputs of those three
///     asp, asp_bn     The mean and deviation under attention over time, and their BatchNorm
///     fc              A convolution to the speaker vector
template <Backend B>
class Ecapa {
 public:
  using Config = EcapaConfig;

  Ecapa(Scope<B> at, const Config& c)
      : config_(c),
        features_(c.features()),
        first_(at.sensitive() / "blocks.0", c.bands, c.channels, 5),
        join_(at.sensitive() / "mfa", Config::kBlocks * c.channels, c.joined),
        pooling_(at.sensitive() / "asp", c),
        norm_(at / "asp_bn.norm", {2 * c.joined}),
        output_(detail::ecapa::convolution(at.sensitive() / "fc", 2 * c.joined, c.width)) {
    for (Index block = 1; block <= Config::kBlocks; ++block)
      blocks_.emplace_back(at.sensitive() / "blocks" / block, c, block + 1);
  }

  const Config& config() const { return config_; }

  /// The unit vector of a clip at 16 kHz, [1, width].
  Tensor<B> operator()(Context<B>& ctx, std::span<const float> samples) const {
    const Tensor<B> x = first_(ctx, centred_decibels(ctx, samples));
    const Tensor<B> outputs = ctx.tensor(x.rows(), Config::kBlocks * x.cols());
    for (Index block = 0; block < Config::kBlocks; ++block) {
      blocks_[block](ctx, x);
      ctx(op::Copy{}, outputs.slice_cols(block * x.cols(), x.cols()), x);
    }
    Tensor<B> speaker = output_(ctx, norm_(ctx, pooling_(ctx, join_(ctx, outputs))));
    l2_normalize(ctx, speaker.view());
    return speaker;
  }

 private:
  Tensor<B> centred_decibels(Context<B>& ctx, std::span<const float> samples) const {
    const HostTensor<> bels = features_(samples);
    Tensor<B> x = ctx.upload(bels.span(), bels.cols());
    const Tensor<B> mean = ctx.tensor(1, x.cols());
    ctx(op::ColumnMoments{}, mean, MutableView<B>(), x, View<B>());
    ctx(op::Add{-1.0F}, x, mean.broadcast(x.rows()));
    ctx(op::Affine{10.0F}, x, x);
    return x;
  }

  Config config_;
  LogMel features_;
  detail::ecapa::Tdnn<B> first_;
  std::vector<detail::ecapa::Block<B>> blocks_;
  detail::ecapa::Tdnn<B> join_;
  detail::ecapa::AttentivePooling<B> pooling_;
  BatchNorm<B> norm_;
  Conv1d<B> output_;
};

}  // namespace lamina
