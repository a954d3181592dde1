#pragma once

#include <concepts>

#include <lamina/core/steps.hpp>

namespace lamina {

/// Gives the logits of one step from ids in backend memory.
template <class M, class B>
concept LanguageModel = requires(const M model, Context<B>& ctx, View<B, TokenId> ids, const Batch<B>& batch) {
  { model.vocab_size() } -> std::convertible_to<Index>;
  { model(ctx, ids, batch, Outputs::last) } -> std::same_as<Tensor<B>>;
};

/// A language model that makes its own states.
template <class M, class B>
concept TextModel = LanguageModel<M, B> && requires(const M model, const Context<B>& ctx, const StateOptions& options) {
  { model.make_state(ctx, options) } -> std::same_as<State<B>>;
};

namespace detail {

/// A borrowed model of any type, so that what runs it is compiled once for a backend.
template <Backend B>
class ModelRef {
 public:
  template <LanguageModel<B> Model>
    requires(!std::same_as<Model, ModelRef>)
  explicit ModelRef(const Model& model) : model_(&model), vocab_size_(model.vocab_size()) {
    step_ = [](const void* erased, Context<B>& ctx, View<B, TokenId> ids, const Batch<B>& batch, Outputs outputs) {
      return (*static_cast<const Model*>(erased))(ctx, ids, batch, outputs);
    };
    if constexpr (TextModel<Model, B>) {
      make_state_ = [](const void* erased, const Context<B>& ctx, const StateOptions& options) {
        return static_cast<const Model*>(erased)->make_state(ctx, options);
      };
    }
  }

  Index vocab_size() const { return vocab_size_; }

  Tensor<B> operator()(Context<B>& ctx, View<B, TokenId> ids, const Batch<B>& batch, Outputs outputs) const {
    return step_(model_, ctx, ids, batch, outputs);
  }

  /// Only for a TextModel.
  State<B> make_state(const Context<B>& ctx, const StateOptions& options) const {
    return make_state_(model_, ctx, options);
  }

 private:
  const void* model_;
  Index vocab_size_;
  Tensor<B> (*step_)(const void*, Context<B>&, View<B, TokenId>, const Batch<B>&, Outputs) = nullptr;
  State<B> (*make_state_)(const void*, const Context<B>&, const StateOptions&) = nullptr;
};

}  // namespace detail
}  // namespace lamina
