#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include <lamina/layers/auto_linear.hpp>
#include <lamina/models/whisper.hpp>
#include <lamina/pipelines/listen_family.hpp>

namespace lamina::detail::whisper {

template <Backend B>
using StockWhisper = Whisper<B, AutoLinear<B>>;

/// A loaded Whisper with one stream, on any backend.
class Network {
 public:
  virtual ~Network() = default;

  /// Starts afresh on a window.
  virtual void hear(std::span<const float> samples) = 0;

  /// The logits after more ids, which are the caller's until the next call.
  virtual std::span<float> follow(std::span<const TokenId> ids) = 0;
};

template <Backend B>
class NetworkOn final : public Network {
 public:
  NetworkOn(const std::filesystem::path& folder, const WhisperConfig& config, const PipelineOptions& options)
      : ctx_(options.context),
        model_(load<StockWhisper<B>>(open_checkpoint(folder), config, options.load)),
        state_(model_.make_state(ctx_, {.capacity = config.max_positions})),
        logits_(config.vocab_size) {}

  void hear(std::span<const float> samples) override { model_.remember(ctx_, model_.encode(ctx_, samples), state_); }

  std::span<float> follow(std::span<const TokenId> ids) override {
    ctx_.read(model_(ctx_, ids, state_).view(), std::span(logits_));
    return logits_;
  }

 private:
  Context<B> ctx_;
  StockWhisper<B> model_;
  State<B> state_;
  std::vector<float> logits_;
};

template <Backend B>
std::unique_ptr<Network> load_network(const std::filesystem::path& folder, const WhisperConfig& config,
                                      const PipelineOptions& options) {
  return std::make_unique<NetworkOn<B>>(folder, config, options);
}

using LoadNetwork = std::unique_ptr<Network> (*)(const std::filesystem::path& folder, const WhisperConfig&,
                                                 const PipelineOptions&);

Family family(LoadNetwork load_model);

}  // namespace lamina::detail::whisper

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/whisper/detail/listener.ipp>
#endif
