#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include <lamina/models/wav2vec2.hpp>
#include <lamina/models/wavlm.hpp>
#include <lamina/pipelines/detail/config_check.hpp>
#include <lamina/pipelines/listen_family.hpp>
#include <lamina/pipelines/wav2vec2/transcriber.hpp>

namespace lamina::detail {

/// Whether an encoder's folder has a CTC head, or says that it should.
bool has_ctc_head(const std::filesystem::path& folder, const WeightSource& source);

/// Refuses SpeechLLM's options and an encoder with no head.
TranscriberOptions ctc_windows(const std::filesystem::path& folder, const ListenOptions& listen);

template <Backend B, class Model>
class CtcListener final : public Listener {
 public:
  CtcListener(const std::filesystem::path& folder, const PipelineOptions& options, const TranscriberOptions& windows)
      : ctx_(options.context),
        model_(load<Model>(folder, options.load)),
        transcriber_(ctx_, model_, CtcVocabulary::read(folder), windows) {}

  Index sample_rate() const override { return model_.config().preprocessor.sample_rate; }
  Transcript push(std::span<const float> samples) override { return {transcriber_.push(samples)}; }
  Transcript finish() override { return {transcriber_.finish()}; }
  void reset() override { transcriber_.reset(); }

 private:
  Context<B> ctx_;
  Model model_;
  Transcriber<B, Model> transcriber_;
};

template <Backend B, class Encoder>
Family ctc_family() {
  const auto open = [](const std::filesystem::path& folder, const PipelineOptions& options,
                       const ListenOptions& listen) {
    return std::make_unique<CtcListener<B, Ctc<B, Encoder>>>(folder, options, ctc_windows(folder, listen));
  };
  return listen_family(Family(std::string(Encoder::Config::kModelType)), open)
      .check_with(check_configs<typename Encoder::Config>);
}

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/wav2vec2/detail/listener.ipp>
#endif
