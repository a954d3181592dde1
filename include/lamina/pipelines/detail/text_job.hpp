#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include <lamina/checkpoint/load.hpp>
#include <lamina/core/function_ref.hpp>
#include <lamina/generate/generate.hpp>
#include <lamina/pipelines/options.hpp>

namespace lamina::detail {

/// A loaded language model with one stream of ids, whatever its type and backend.
class TokenStream {
 public:
  virtual ~TokenStream() = default;

  virtual Index capacity() const = 0;

  /// Keeps the first `positions`, or none if a window has overwritten them. Returns how many it kept.
  virtual Index rewind(Index positions) = 0;

  /// Continues `prompt`, whose start the stream already holds.
  virtual Generation generate(std::span<const TokenId> prompt, const GenerateOptions& options,
                              const TokenCallback& on_token) = 0;
};

template <Backend B, class Model>
class TokenStreamOf final : public TokenStream {
 public:
  /// The context comes first, so that a missing device is found before the weights load.
  TokenStreamOf(const ContextOptions& options, FunctionRef<Model()> load_model, Index capacity)
      : ctx_(options), model_(load_model()), state_(model_.make_state(ctx_, StateOptions{.capacity = capacity})) {}

  Index capacity() const override { return state_.capacity(); }

  Index rewind(Index positions) override {
    positions = std::min(positions, state_.position());
    state_.rewind(state_.can_rewind(positions) ? positions : 0);
    return state_.position();
  }

  Generation generate(std::span<const TokenId> prompt, const GenerateOptions& options,
                      const TokenCallback& on_token) override {
    Generator<B, Model> generator(ctx_, model_, state_, options.sampling);
    generator.remember(prompt.first(state_.position()));
    return lamina::generate(generator, prompt.subspan(state_.position()), options, on_token);
  }

 private:
  Context<B> ctx_;
  Model model_;
  State<B> state_;
};

/// The job that TextPipeline opens.
struct TextJob {
  static constexpr std::string_view kKind = "a text model";

  std::function<std::unique_ptr<TokenStream>(const std::filesystem::path& folder, const PipelineOptions&)> open;
};

/// Says what a stream's capacity means for a model that was made for `limit` positions and has a layer of this shape.
inline void tell_of_capacity(const NoticeCallback& notice, Index capacity, Index limit, const CacheShape& layer) {
  if (capacity > limit) {
    tell(notice, "the model was made for ", limit, " positions, not ", capacity,
         layer.max_positions > 0 ? ", and its dynamic RoPE is refused past them" : ", and may err past them");
  }
  if (layer.short_capacity > 0 && capacity > layer.short_capacity) {
    tell(notice, "a context of ", capacity, " positions takes LongRoPE's long factors from its start; one of ",
         layer.short_capacity, " or fewer takes the short ones, as transformers does for a short text");
  }
}

template <Backend B, class Model, class Config>
std::unique_ptr<TokenStream> open_token_stream(const std::filesystem::path& folder, const Config& config,
                                               const PipelineOptions& options) {
  Index limit = StateOptions::kEndless;
  if constexpr (requires { Index{config.max_positions}; }) limit = config.max_positions;
  const Index capacity = options.capacity_for(limit);
  CacheShape layer;
  if constexpr (requires { config.blocks.front().attention.cache_shape(); }) {
    if (!config.blocks.empty()) layer = config.blocks.front().attention.cache_shape();
  }
  tell_of_capacity(options.load.notice, capacity, limit, layer);
  const auto load_model = [&] { return load<Model>(open_checkpoint(folder), config, options.load); };
  return std::make_unique<TokenStreamOf<B, Model>>(options.context, load_model, capacity);
}

}  // namespace lamina::detail
