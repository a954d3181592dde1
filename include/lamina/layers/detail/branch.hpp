#pragma once

#include <optional>
#include <string>
#include <utility>

#include <lamina/layers/layer_scale.hpp>
#include <lamina/layers/norm.hpp>

namespace lamina::detail {

/// Where a branch has its norms and scales. An empty key stands for none, but for `norm` and `part`.
struct BranchOptions {
  NormOptions size;
  bool pre_norm = true;
  bool post_norm = false;
  float factor = 1.0F;
  std::string norm;
  std::string part;
  std::string output_norm;
  std::string scale;
};

/// One residual sum of a block, with the norms around it.
template <Backend B, class Part, class Norm>
class Branch {
 public:
  /// A part with an empty key has the prefix of its block, which in a trace is the block's own name.
  Branch(const Scope<B>& at, const BranchOptions& o, const auto& part_options)
      : norm_(o.pre_norm || o.post_norm ? std::optional<Norm>(std::in_place, at / o.norm, o.size) : std::nullopt),
        part_(o.part.empty() ? at.unnamed() : at / o.part, part_options),
        factor_(o.factor),
        post_norm_(o.post_norm) {
    if (!o.output_norm.empty()) output_norm_.emplace(at / o.output_norm, o.size);
    if (!o.scale.empty()) scale_.emplace(at / o.scale, o.size.width);
  }

  const Part& part() const { return part_; }

  /// `extra` goes on to the part.
  void operator()(Context<B>& ctx, MutableView<B> x, const auto&... extra) const {
    if (!norm_ || post_norm_) {
      add(ctx, x, x, extra...);
      if (norm_) ctx(op::Copy{}, x, (*norm_)(ctx, View<B>(x)));
    } else if (!add_fused(ctx, x, *norm_, extra...)) {
      add(ctx, x, (*norm_)(ctx, View<B>(x)), extra...);
    }
  }

 private:
  void add(Context<B>& ctx, MutableView<B> x, View<B> input, const auto&... extra) const {
    Tensor<B> update = part_(ctx, input, extra...);
    if (output_norm_) update = (*output_norm_)(ctx, View<B>(update));
    if (scale_) update = (*scale_)(ctx, update);
    ctx(op::Add{factor_}, x, update);
  }

  /// x += part(norm(x)) in fewer operations, if the backend and the parts allow it. An observer must see each part.
  bool add_fused(Context<B>& ctx, MutableView<B> x, const Norm& norm, const auto&... extra) const {
    if constexpr (FusingBackend<B> && DescribedNorm<Norm> && AddingBranch<Part>) {
      return !output_norm_ && !scale_ && factor_ == 1.0F && !ctx.observed() &&
             Fusion<Part>::add(ctx, part_, x, Fusion<Norm>::describe(norm), extra...);
    } else {
      return false;
    }
  }

  std::optional<Norm> norm_;
  Part part_;
  std::optional<Norm> output_norm_;
  std::optional<LayerScale<B>> scale_;
  float factor_;
  bool post_norm_;
};

}  // namespace lamina::detail
