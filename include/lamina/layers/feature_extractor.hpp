#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <lamina/layers/conv1d.hpp>
#include <lamina/layers/norm.hpp>

namespace lamina {

/// How a FeatureExtractor normalises the outputs of its convolutions.
enum class FeatureNorm {
  layer,  ///< After every convolution, over the channels of a row.
  group,  ///< After the first only, over the whole clip for each channel.
};

/// The convolutions and the norm of a FeatureExtractor.
struct FeatureExtractorOptions {
  struct Stage {
    Index channels = 0;
    Index kernel = 0;
    Index stride = 0;
  };

  std::vector<Stage> stages;
  FeatureNorm norm = FeatureNorm::layer;
  bool bias = false;
  Activation activation = Activation::gelu;
  Index chunk_frames = 128;  ///< The frames computed at a time, which bounds the memory.

  /// The frames that a clip gives; 0 if it is too short.
  Index frames(Index samples) const {
    for (const Stage& stage : stages)
      samples = samples < stage.kernel ? 0 : (samples - stage.kernel) / stage.stride + 1;
    return samples;
  }

  /// The fewest samples that give `frames`, 1 or more.
  Index samples_for(Index frames) const {
    for (std::size_t at = stages.size(); at-- > 0;) frames = (frames - 1) * stages[at].stride + stages[at].kernel;
    return frames;
  }

  /// The samples from one frame to the next.
  Index hop() const { return samples_for(2) - samples_for(1); }
};

/// Turns samples [N, 1] into frames by unpadded convolutions, each followed by any norm and the activation.
/// Keys: `conv_layers.{i}.conv`, and `conv_layers.{i}.layer_norm` for either kind of norm.
template <Backend B>
  requires Supports<B, op::LayerNorm, op::InstanceNorm, op::Activate>
class FeatureExtractor {
 public:
  FeatureExtractor(Scope<B> at, const FeatureExtractorOptions& o) : name_(at.name()), options_(o), chunked_(o) {
    detail::check_positive(at.prefix(), {std::ssize(o.stages), o.chunk_frames});
    for (Index in = 1; const auto& [channels, kernel, stride] : o.stages) {
      const Scope<B> inner = at / "conv_layers" / std::ssize(stages_);
      Stage stage{inner.name(),
                  {inner / "conv", {.in = in, .out = channels, .kernel = kernel, .stride = stride, .bias = o.bias}}};
      if (o.norm == FeatureNorm::layer || stages_.empty()) {
        stage.norm_weight = detail::norm_weight(inner / "layer_norm", channels);
        stage.norm_bias = inner.vector("layer_norm.bias", channels);
      }
      stages_.push_back(std::move(stage));
      in = channels;
    }
    if (o.norm == FeatureNorm::group) chunked_.stages.erase(chunked_.stages.begin());
  }

  Tensor<B> operator()(Context<B>& ctx, View<B> samples) const {
    const Index frames = options_.frames(samples.rows());
    if (frames == 0) {
      throw InputError("the clip has ", samples.rows(), " samples, and the model needs at least ",
                       options_.samples_for(1));
    }
    return ctx.observe(name_, [&] {
      // An observer should see each row once, and chunks overlap.
      if (ctx.observed() || frames <= options_.chunk_frames || stages_.size() == 1)
        return run(ctx, samples, 0, stages_.size());
      if (options_.norm == FeatureNorm::layer) return in_chunks(ctx, samples, frames);
      return in_chunks(ctx, run(ctx, samples, 0, 1), frames);
    });
  }

 private:
  static constexpr float kEps = 1e-5F;  // Whatever the model's other norms use.

  struct Stage {
    std::string name;
    Conv1d<B> conv;
    Parameter<B> norm_weight;  // The norms work in place, as these are a model's largest tensors.
    Parameter<B> norm_bias;
  };

  Tensor<B> in_chunks(Context<B>& ctx, View<B> x, Index frames) const {
    Tensor<B> y = ctx.tensor(frames, options_.stages.back().channels);
    for (Index first = 0; first < frames; first += options_.chunk_frames) {
      const Index count = std::min(options_.chunk_frames, frames - first);
      const View<B> chunk = x.slice_rows(first * chunked_.hop(), chunked_.samples_for(count));
      ctx(op::Copy{}, y.slice_rows(first, count),
          run(ctx, chunk, stages_.size() - chunked_.stages.size(), stages_.size()));
    }
    return y;
  }

  Tensor<B> run(Context<B>& ctx, View<B> x, std::size_t begin, std::size_t end) const {
    Tensor<B> y = apply(ctx, stages_[begin], x);
    while (++begin < end) y = apply(ctx, stages_[begin], y);
    return y;
  }

  Tensor<B> apply(Context<B>& ctx, const Stage& stage, View<B> x) const {
    return ctx.observe(stage.name, [&] {
      Tensor<B> y = stage.conv(ctx, x);
      if (options_.norm == FeatureNorm::layer) {
        ctx(op::LayerNorm{kEps}, y, y, stage.norm_weight, stage.norm_bias);
      } else if (!stage.norm_weight.empty()) {
        ctx(op::InstanceNorm{kEps}, y, y, stage.norm_weight, stage.norm_bias);
      }
      ctx(op::Activate{options_.activation}, y, y);
      return y;
    });
  }

  std::string name_;
  FeatureExtractorOptions options_;
  FeatureExtractorOptions chunked_;  // The stages that do not need the whole clip.
  std::vector<Stage> stages_;
};

}  // namespace lamina
