#pragma once

// What a model type needs to open as an EmbedPipeline.
#include <concepts>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/pooling.hpp>
#include <lamina/pipelines/detail/config_check.hpp>
#include <lamina/pipelines/detail/sentence_modules.hpp>
#include <lamina/pipelines/family.hpp>
#include <lamina/pipelines/options.hpp>

namespace lamina {

/// Gives the hidden rows of several sequences of ids, each of at most `config().max_positions`.
template <class M, class B>
concept TextEncoderModel =
    requires(const M model, Context<B>& ctx, std::span<const TokenId> ids, std::span<const Index> lengths) {
      { model(ctx, ids, lengths) } -> std::same_as<Tensor<B>>;
      { model.config().max_positions } -> std::convertible_to<Index>;
    };

namespace detail {

/// A loaded encoder, whatever its type and backend.
class Embedder {
 public:
  virtual ~Embedder() = default;

  virtual Index max_positions() const = 0;

  /// A vector for each sequence, one after the other.
  virtual std::vector<float> embed(std::span<const TokenId> ids, std::span<const Index> lengths,
                                   const SentenceModules& modules) = 0;
};

template <Backend B, class Model>
class EmbedderOf final : public Embedder {
 public:
  EmbedderOf(const std::filesystem::path& folder, const PipelineOptions& options)
      : ctx_(options.context), model_(load<Model>(folder, options.load)) {}

  Index max_positions() const override { return model_.config().max_positions; }

  std::vector<float> embed(std::span<const TokenId> ids, std::span<const Index> lengths,
                           const SentenceModules& modules) override {
    const Tensor<B> vectors = pool_rows<B>(ctx_, model_(ctx_, ids, lengths), lengths, modules.pooling);
    if (modules.normalize) l2_normalize<B>(ctx_, vectors);
    return ctx_.download(vectors);
  }

 private:
  Context<B> ctx_;
  Model model_;
};

struct EmbedJob {
  static constexpr std::string_view kKind = "a text encoder";

  std::function<std::unique_ptr<Embedder>(const std::filesystem::path& folder, const PipelineOptions&)> open;
};

}  // namespace detail

/// `family`, able to open as an EmbedPipeline with this model type.
template <Backend B, TextEncoderModel<B> Model>
Family embed_family(Family family) {
  const auto open = [](const std::filesystem::path& folder, const PipelineOptions& options) {
    return std::make_unique<detail::EmbedderOf<B, Model>>(folder, options);
  };
  const auto check = [](const std::filesystem::path& folder, std::string_view kind) {
    detail::check_configs<typename Model::Config>(folder, kind);
    if (kind == detail::EmbedJob::kKind) detail::SentenceModules::read(folder);
  };
  family.add(detail::EmbedJob{open}).check_with(check);
  return family;
}

}  // namespace lamina
