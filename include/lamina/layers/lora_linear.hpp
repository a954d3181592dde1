#pragma once

#include <optional>
#include <string>
#include <type_traits>

#include <lamina/checkpoint/detail/quantised.hpp>
#include <lamina/checkpoint/lora.hpp>
#include <lamina/core/batch.hpp>
#include <lamina/layers/linear.hpp>

namespace lamina {

/// y = Base(x) + scale (x A^T) B^T. Keys: the base's, under `base_layer` or not, and if stored `lora_A.default.weight`
/// [rank, in] and `lora_B.default.weight` [out, rank]. A stored pair is merged into dense weights as they load, or else
/// kept; each stream in a step uses the pair of its state's adapter. DoRA's pairs are always merged.
template <Backend B, Projection<B> Base = Linear<B>>
  requires Supports<B, op::MatMul, op::Affine>
class LoRALinear {
 public:
  using Fusable = std::conditional_t<FusableProjection<Base>, LoRALinear, void>;

  LoRALinear(Scope<B> at, const LinearOptions& options)
      : LoRALinear(at, options, detail::require_lora(at, options.in, options.out)) {}

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    return ctx.observe(name_, [&] {
      Tensor<B> y = base_(ctx, x);
      add_pairs(ctx, y, x);
      return y;
    });
  }

  const typename B::Matrix& matrix() const { return base_.matrix(); }
  View<B> bias() const { return base_.bias(); }
  void finish(Context<B>& ctx, MutableView<B> y, View<B> x) const {
    base_.finish(ctx, y, x);
    add_pairs(ctx, y, x);
  }

 private:
  friend struct detail::Fusion<LoRALinear>;
  using Stored = std::optional<detail::LoraWeights>;

  LoRALinear(const Scope<B>& at, const LinearOptions& options, const Stored& pair)
      : name_(at.name()), module_(at.lora_module()), base_(base_scope(at, pair), options) {
    at.declare_lora_slot(options.in, options.out);
    if (!pair || merges(at, *pair)) return;
    if (pair->magnitude) at.reject(detail::peft_key::kMagnitude, "DoRA needs a base of dense weights");
    resident_ = pair->kept(at);
  }

  static Scope<B> unwrapped(const Scope<B>& at) {
    const bool invented_pair =
        at.source().invention && at.options().adapter.empty() && at.find(detail::peft_key::kDown);
    const bool wrapped = invented_pair || (!at.source().invention &&
                                           (at.find("base_layer.weight") || detail::is_quantised(at / "base_layer")));
    return (wrapped ? at / "base_layer" : at).unnamed();
  }

  /// Only a fusable base is known to be the product with its `weight`.
  static bool merges(const Scope<B>& at, const detail::LoraWeights& pair) {
    return FusableProjection<Base> && (at.options().merge_lora || pair.magnitude) &&
           !detail::is_quantised(unwrapped(at));
  }

  static Scope<B> base_scope(const Scope<B>& at, const Stored& pair) {
    if (!pair || !merges(at, *pair)) return unwrapped(at);
    return unwrapped(at).edited(
        [pair](const StoredTensor& dense, ThreadPool& threads) { return pair->merged_into(dense, threads); });
  }

  const LoraPair<B>* pair_of(const Adapter<B>* adapter) const {
    return adapter != nullptr ? adapter->find(module_) : resident_ ? &*resident_ : nullptr;
  }

  static void add_pair(Context<B>& ctx, MutableView<B> y, View<B> x, const LoraPair<B>* pair, float scale) {
    if (pair == nullptr || scale == 0.0F) return;
    const Tensor<B> low = ctx.tensor(x.rows(), pair->a.rows());
    ctx(op::MatMul{}, low, x, pair->a, View<B>());
    ctx(op::Affine{.scale = scale * pair->scale}, low, low);
    ctx(op::MatMul{.accumulate = true}, y, low, pair->b, View<B>());
  }

  /// The rows are those of the step, or one for each stream, as an output layer gets them.
  void add_pairs(Context<B>& ctx, MutableView<B> y, View<B> x) const {
    if (ctx.batch() == nullptr) return add_pair(ctx, y, x, pair_of(nullptr), 1.0F);
    const auto segments = ctx.batch()->segments();
    const State<B>& first = *segments.front().state;
    if (detail::share_adapter(segments))
      return add_pair(ctx, y, x, pair_of(first.adapter().get()), first.adapter_scale());
    const bool whole_step = x.rows() == ctx.batch()->rows();
    if (!whole_step && x.rows() != std::ssize(segments)) {
      throw InputError(module_, ": cannot tell which stream's adapter each of ", x.rows(), " rows uses");
    }
    for (Index row = 0; const auto& [state, rows] : segments) {
      const Index count = whole_step ? rows : 1;
      add_pair(ctx, y.slice_rows(row, count), x.slice_rows(row, count), pair_of(state->adapter().get()),
               state->adapter_scale());
      row += count;
    }
  }

  std::string name_;
  std::string module_;
  Base base_;
  std::optional<LoraPair<B>> resident_;
};

template <class B, detail::MappedProjection<B> Base>
struct detail::Fusion<LoRALinear<B, Base>> {
  static AffineMap<B> map(const Context<B>& ctx, const LoRALinear<B, Base>& lora) {
    const auto adapted = [&](const auto& segment) {
      return segment.state->adapter_scale() != 0.0F && lora.pair_of(segment.state->adapter().get()) != nullptr;
    };
    const bool more =
        ctx.batch() == nullptr ? lora.resident_.has_value() : std::ranges::any_of(ctx.batch()->segments(), adapted);
    return more ? AffineMap<B>() : Fusion<Base>::map(ctx, lora.base_);
  }
};

}  // namespace lamina
