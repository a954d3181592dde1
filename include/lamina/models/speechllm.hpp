#pragma once

#include <concepts>
#include <span>

#include <lamina/generate/generate.hpp>
#include <lamina/layers/lora_linear.hpp>
#include <lamina/models/llama.hpp>
#include <lamina/models/speechllm/config.hpp>
#include <lamina/models/speechllm/prompt.hpp>
#include <lamina/models/wavlm.hpp>
#include <lamina/pipelines/speechllm/answer.hpp>

namespace lamina {

/// Maps the samples of a clip to [config.frames(samples), config.width].
template <class E, class B>
concept SpeechEncoder =
    requires(Scope<B> at, const typename E::Config config, Context<B>& ctx, std::span<const float> samples) {
      { E(at, config)(ctx, samples) } -> std::same_as<Tensor<B>>;
      { config.frames(std::ssize(samples)) } -> std::convertible_to<Index>;
      { config.width } -> std::convertible_to<Index>;
    };

/// A speech encoder whose frames, through a connector, are part of a language model's prompt.
template <Backend B, SpeechEncoder<B> Encoder = WavLm<B>, LanguageModel<B> Llm = Llama<B, LoRALinear<B>>>
class SpeechLlm {
 public:
  using Config = SpeechLlmConfig<typename Encoder::Config, typename Llm::Config>;

  SpeechLlm(Scope<B> at, const Config& config)
      : config_(config),
        encoder_(at / "audio_encoder.encoder", config.encoder),
        connector_(at / "connector", {config.encoder.width, config.decoder.width}),
        decoder_(detail::peft_root(at / "llm_model", config.lora), config.decoder) {}

  const Config& config() const { return config_; }
  const Encoder& encoder() const { return encoder_; }
  const Connector<B>& connector() const { return connector_; }
  const Llm& decoder() const { return decoder_; }
  State<B> make_state(const Context<B>& ctx, const StateOptions& options = {}) const {
    return decoder_.make_state(ctx, options);
  }

  /// The decoder's input: the prompt's embeddings around those of the clip.
  Tensor<B> embed(Context<B>& ctx, const SpeechPrompt& prompt, View<B> clip) const {
    Tensor<B> rows = ctx.tensor(prompt.size() + clip.rows(), config_.decoder.width);
    const Index start = std::ssize(prompt.before);
    ctx(op::Copy{}, rows.slice_rows(0, start), decoder_.embed(ctx, prompt.before));
    ctx(op::Copy{}, rows.slice_rows(start, clip.rows()), clip);
    ctx(op::Copy{}, rows.slice_rows(start + clip.rows(), std::ssize(prompt.after)), decoder_.embed(ctx, prompt.after));
    return rows;
  }

  /// Feeds a clip inside its prompt to a stream, and returns logits.
  Tensor<B> operator()(Context<B>& ctx, std::span<const float> samples, const SpeechPrompt& prompt, State<B>& state,
                       Outputs outputs = Outputs::last) const {
    config_.check_clip(std::ssize(samples), state.capacity() - state.position() - prompt.size());
    const Tensor<B> clip = connector_(ctx, encoder_(ctx, config_.preprocessor(samples)));
    return decoder_(ctx, View<B>(embed(ctx, prompt, clip)), state, outputs);
  }

  /// The answer, up to a stop id of the config or of the options.
  Generation answer(Context<B>& ctx, std::span<const float> samples, const SpeechPrompt& prompt, State<B>& state,
                    GenerateOptions options = {}, const TokenCallback& on_token = {}) const {
    options.stop_ids.insert(options.stop_ids.end(), config_.stop_ids.begin(), config_.stop_ids.end());
    Generator generator(ctx, decoder_, state, options.sampling);
    return generate(generator, (*this)(ctx, samples, prompt, state).view(), options, on_token);
  }

 private:
  Config config_;
  Encoder encoder_;
  Connector<B> connector_;
  Llm decoder_;
};

}  // namespace lamina
