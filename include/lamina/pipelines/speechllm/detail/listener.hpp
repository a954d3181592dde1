#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include <lamina/layers/auto_linear.hpp>
#include <lamina/models/speechllm.hpp>
#include <lamina/pipelines/listen_family.hpp>

namespace lamina::detail {

template <Backend B>
using StockSpeechLlm = SpeechLlm<B, WavLm<B>, Llama<B, AutoLinear<B>>>;
using StockSpeechLlmConfig = SpeechLlmConfig<WavLmConfig, LlamaConfig>;

/// A loaded SpeechLlm on any backend, with one stream that each clip starts anew.
class Describer {
 public:
  virtual ~Describer() = default;

  virtual Generation answer(std::span<const float> samples, const SpeechPrompt& prompt,
                            const GenerateOptions& options) = 0;
};

template <Backend B>
class DescriberOn final : public Describer {
 public:
  DescriberOn(const std::filesystem::path& folder, const StockSpeechLlmConfig& config, const PipelineOptions& options)
      : ctx_(options.context),
        model_(load<StockSpeechLlm<B>>(open_checkpoint(folder), config, options.load)),
        state_(model_.make_state(ctx_, {.capacity = options.capacity_for(config.decoder.max_positions)})) {}

  Generation answer(std::span<const float> samples, const SpeechPrompt& prompt,
                    const GenerateOptions& options) override {
    state_.reset();
    return model_.answer(ctx_, samples, prompt, state_, options);
  }

 private:
  Context<B> ctx_;
  StockSpeechLlm<B> model_;
  State<B> state_;
};

template <Backend B>
std::unique_ptr<Describer> load_describer(const std::filesystem::path& folder, const StockSpeechLlmConfig& config,
                                          const PipelineOptions& options) {
  return std::make_unique<DescriberOn<B>>(folder, config, options);
}

using LoadDescriber = std::unique_ptr<Describer> (*)(const std::filesystem::path&, const StockSpeechLlmConfig&,
                                                     const PipelineOptions&);

Family speechllm_family(LoadDescriber load_model);

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/speechllm/detail/listener.ipp>
#endif
