#pragma once

#include <vector>

#include <lamina/layers/batch_norm.hpp>
#include <lamina/layers/conv1d.hpp>
#include <lamina/layers/detail/multiplier.hpp>
#include <lamina/models/ecapa/config.hpp>

// The parts of ECAPA-TDNN. Activations are [frames, channels].
namespace lamina::detail::ecapa {

/// SpeechBrain's convolution, which wraps PyTorch's and keeps the length.
template <Backend B>
Conv1d<B> convolution(const Scope<B>& at, Index in, Index out, Index kernel = 1, Index dilation = 1) {
  return {at / "conv", {in, out, kernel, 1, dilation, 1, ConvPadding::symmetric, ConvFill::reflect, true}};
}

/// norm(relu(convolution(x)))
template <Backend B>
class Tdnn {
 public:
  Tdnn(const Scope<B>& at, Index in, Index out, Index kernel = 1, Index dilation = 1)
      : convolution_(convolution(at / "conv", in, out, kernel, dilation)), norm_(at / "norm.norm", {out}) {}

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    const Tensor<B> y = convolution_(ctx, x);
    ctx(op::Activate{Activation::relu}, y, y);
    return norm_(ctx, y);
  }

 private:
  Conv1d<B> convolution_;
  BatchNorm<B> norm_;
};

/// A Res2Net block, whose channels are gated by their means over time.
template <Backend B>
class Block {
 public:
  Block(const Scope<B>& at, const EcapaConfig& c, Index dilation)
      : run_(c.channels / EcapaConfig::kRuns),
        first_(at / "tdnn1", c.channels, c.channels),
        last_(at / "tdnn2", c.channels, c.channels),
        squeeze_(convolution(at / "se_block.conv1", c.channels, c.squeezed)),
        excite_(convolution(at / "se_block.conv2", c.squeezed, c.channels)) {
    check_multiple("the number of ECAPA's channels", c.channels, EcapaConfig::kRuns);
    for (Index run = 0; run + 1 < EcapaConfig::kRuns; ++run)
      runs_.emplace_back(at / "res2net_block.blocks" / run, run_, run_, 3, dilation);
  }

  /// Adds its branch to x.
  void operator()(Context<B>& ctx, MutableView<B> x) const {
    const Tensor<B> middle = first_(ctx, x);
    const auto part = [&](Index run) { return middle.slice_cols(run * run_, run_); };
    for (Index run = 1; run < EcapaConfig::kRuns; ++run) {
      if (run > 1) ctx(op::Add{}, part(run), part(run - 1));
      ctx(op::Copy{}, part(run), runs_[run - 1](ctx, part(run)));
    }
    const Tensor<B> branch = last_(ctx, middle);
    const Tensor<B> mean = ctx.tensor(1, branch.cols());
    ctx(op::ColumnMoments{}, mean, MutableView<B>(), branch, View<B>());
    const Tensor<B> squeezed = squeeze_(ctx, mean);
    ctx(op::Activate{Activation::relu}, squeezed, squeezed);
    const Tensor<B> gate = excite_(ctx, squeezed);
    ctx(op::Activate{Activation::sigmoid}, gate, gate);
    ctx(op::MultiplyAdd{}, x, branch, gate.broadcast(x.rows()));
  }

 private:
  Index run_;
  Tdnn<B> first_;
  Tdnn<B> last_;
  Conv1d<B> squeeze_;
  Conv1d<B> excite_;
  std::vector<Tdnn<B>> runs_;
};

/// Each channel's mean and then its deviation, under weights over time that see the whole clip's.
template <Backend B>
class AttentivePooling {
 public:
  AttentivePooling(const Scope<B>& at, const EcapaConfig& c)
      : hidden_(at / "tdnn", 3 * c.joined, c.attention), scores_(convolution(at / "conv", c.attention, c.joined)) {}

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    const Tensor<B> context = ctx.tensor(x.rows(), 3 * x.cols());
    ctx(op::Copy{}, context.slice_cols(0, x.cols()), x);
    ctx(op::Copy{}, context.slice_cols(x.cols(), 2 * x.cols()), moments(ctx, x, {}).broadcast(x.rows()));
    const Tensor<B> hidden = hidden_(ctx, context);
    ctx(op::SoftCap{}, hidden, hidden);
    return moments(ctx, x, scores_(ctx, hidden));
  }

 private:
  static Tensor<B> moments(Context<B>& ctx, View<B> x, View<B> scores) {
    Tensor<B> both = ctx.tensor(1, 2 * x.cols());
    ctx(op::ColumnMoments{1e-12F}, both.slice_cols(0, x.cols()), both.slice_cols(x.cols(), x.cols()), x, scores);
    return both;
  }

  Tdnn<B> hidden_;
  Conv1d<B> scores_;
};

}  // namespace lamina::detail::ecapa
