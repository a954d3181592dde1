#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>
#include <optional>
#include <string>
#include <utility>

#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/detail/config_check.hpp>
#include <lamina/pipelines/maya3/detail/characters.hpp>
#include <lamina/pipelines/maya3/detail/speaker.hpp>
#include <lamina/pipelines/maya3/detail/speaker_clip.hpp>
#include <lamina/pipelines/maya3/prompt.hpp>

namespace lamina::detail::tts {

LAMINA_BODY LoadOptions codec_options(LoadOptions options) {
  options.weights = WeightFormat::stored;
  options.weight_rules.clear();
  options.adapter.clear();
  options.prefix.clear();
  return options;
}

/// Checks a request and writes its script before it needs the codec or the weights, so that with deferred loading bad
/// input waits for neither.
class Maya3Speaker final : public Speaker {
 public:
  Maya3Speaker(LoadSynthesizer load_model, EncodeSpeaker encode, const std::filesystem::path& folder,
               const PipelineOptions& options, const SpeakOptions& speak, OpenTokenizer open_tokenizer)
      : load_model_(load_model),
        encode_speaker_(encode),
        open_tokenizer_(open_tokenizer),
        folder_(folder),
        codec_folder_(speak.codec),
        options_(options),
        normalize_(speak.normalize),
        config_(Maya3Config::read(folder)) {
    tell_of_lowered_capacity(options, maya3::ScriptOptions{}.positions);
    if (!speak.speaker_encoder.empty()) config_.speaker_encoder = speak.speaker_encoder;
    if (speak.defer_loading) return;
    tokenizer();
    check_codec(codec_config(), config_, 1);
    model();
  }

  Index sample_rate() const override { return config_.sample_rate; }

  Index longest_reference() const override {
    return static_cast<Index>(static_cast<double>(positions() * config_.sample_rate) * kFrameSeconds);
  }

  std::vector<VoiceInfo> voices() const override {
    const maya3::Voices listed(folder_);
    std::vector<VoiceInfo> all;
    for (const auto& [name, mode, details] : listed.entries()) all.push_back({name, mode, details});
    return all;
  }

  std::vector<float> speaker_of(std::span<const float> samples) override {
    check_samples(samples);
    check_speaker_clip(samples, sample_rate());
    std::vector<float> speaker =
        encode_speaker_(resolve_name(options_, config_.speaker_encoder, hub::Files::model), options_,
                        resample_for_encoder(samples, sample_rate(), EcapaConfig::kSampleRate));
    check_result(speaker);
    check_speaker(speaker, config_);
    return speaker;
  }

  SpeakReport speak(std::string_view given, const SpeakRequest& request, const SamplesCallback& on_audio) override {
    const auto start = std::chrono::steady_clock::now();
    const std::string text = spelled(given, request.language);
    const bool transcribed = request.reference && !request.reference->text.empty();
    maya3::Voice voice = voice_of(request);
    const auto write = [&] {
      return maya3::write_script(config_, tokenizer(), voice, text, {request.language, positions()});
    };
    maya3::Script script = write();
    const maya3::SpeechOptions options = options_of(request);
    check_codec(codec_config(), config_, transcribed ? config_.codebooks : options.codebooks);
    tell_of_digits(text);
    if (request.reference && !transcribed) {
      voice.speaker = speaker_of(request.reference->samples);
      script = write();
    } else if (request.reference && voice.clip) {
      // Stand-in codes of the true length show first whether the clip fits.
      const Index frame = codec_config().frame_size();
      voice.clip->codes.resize((std::ssize(request.reference->samples) + frame - 1) / frame * config_.codebooks);
      write();
      voice.clip->codes = model().encode(request.reference->samples);
      script = write();
    }
    Synthesizer& synthesizer = model();
    const std::chrono::duration<double> prepared = std::chrono::steady_clock::now() - start;
    return {report_cuts(synthesizer.speak(script, options, on_audio)), prepared.count()};
  }

 private:
  Index positions() const {
    const Index limit = maya3::ScriptOptions{}.positions;
    return std::min(limit, options_.capacity_for(limit));
  }

  void notice(const auto&... parts) const { tell(options_.load.notice, parts...); }

  std::string spelled(std::string_view text, const std::string& language) const {
    if (!normalize_) return std::string(text);
    return normalize_(text, language.empty() ? maya3::language_of(text) : language);
  }

  void tell_of_digits(std::string_view text) const {
    bool any = false;
    for_each_char(text, [&](std::string_view /*bytes*/, char32_t code) { any = any || is_digit(code); });
    if (any) notice("the text has digits, which the model may misread; spell numbers out");
  }

  /// A reference clip's codes are one stand-in frame, as there may be no codec yet.
  maya3::Voice voice_of(const SpeakRequest& request) const {
    if (!request.voice.empty()) {
      if (!request.reference && request.speaker.empty()) return maya3::Voices(folder_).load(request.voice, config_);
      throw InputError("the voice ", request.voice, " was never trained with a reference clip or a speaker vector");
    }
    maya3::Voice voice{.speaker = request.speaker};
    if (const auto& clip = request.reference; clip && !clip->text.empty()) {
      voice.clip = {spelled(clip->text, clip->language), clip->language, std::vector<TokenId>(config_.codebooks)};
    } else if (clip && (!request.speaker.empty() || !clip->language.empty())) {
      throw InputError(
          "a reference clip with no transcript gives the speaker vector, and takes no other nor a language");
    }
    const double length =
        std::sqrt(std::inner_product(voice.speaker.begin(), voice.speaker.end(), voice.speaker.begin(), 0.0));
    if (!voice.speaker.empty() && std::abs(length - 1.0) > 0.1) {
      notice("the speaker vector has the length ", std::round(100 * length) / 100,
             "; the model was trained on unit vectors");
    }
    return voice;
  }

  maya3::SpeechOptions options_of(const SpeakRequest& request) const {
    const maya3::SpeechOptions usual;
    const maya3::SpeechOptions options{
        .temperature = request.temperature.value_or(usual.temperature),
        .top_k = request.top_k.value_or(usual.top_k),
        .top_p = request.top_p.value_or(usual.top_p),
        .repetition_penalty = request.repetition_penalty.value_or(usual.repetition_penalty),
        .depth_temperature = request.depth_temperature.value_or(usual.depth_temperature),
        .depth_top_k = request.depth_top_k.value_or(usual.depth_top_k),
        .codebooks = request.codebooks.value_or(config_.codebooks),
        .seed = request.seed};
    options.check();
    check_codebooks(options.codebooks, config_.codebooks);
    if (options.codebooks % 8 != 0 && options.codebooks != config_.codebooks) {
      notice("the model was trained on all its codebooks and on the first 8, 16 and 24, not on this number");
    }
    return options;
  }

  /// Gives a notice for each piece that a limit ended, and says whether the model ended them all itself.
  bool report_cuts(const std::vector<maya3::Spoken>& pieces) const {
    for (std::size_t at = 0; at < pieces.size(); ++at) {
      const auto [frames, ending] = pieces[at];
      if (ending != maya3::Ending::loop && ending != maya3::Ending::length_limit) continue;
      notice("piece ", at + 1, " of ", pieces.size(), " was cut after ", frames, " frames, ",
             ending == maya3::Ending::loop ? "as it kept repeating" : "at its length limit");
    }
    return std::ranges::count(pieces, maya3::Ending::end_of_audio, &maya3::Spoken::ending) == std::ssize(pieces);
  }

  const AnyTokenizer& tokenizer() {
    if (!tokenizer_) tokenizer_ = open_tokenizer_(folder_ / config_.backbone_folder);
    return *tokenizer_;
  }

  const std::filesystem::path& codec_folder() {
    if (codec_folder_.empty()) codec_folder_ = resolve_name(options_, config_.codec, hub::Files::model);
    return codec_folder_;
  }

  const MimiConfig& codec_config() {
    if (!codec_config_) codec_config_ = read_config<MimiConfig>(codec_folder());
    return *codec_config_;
  }

  Synthesizer& model() {
    if (!model_) model_ = load_model_(folder_, config_, codec_folder(), options_);
    return *model_;
  }

  LoadSynthesizer load_model_;
  EncodeSpeaker encode_speaker_;
  OpenTokenizer open_tokenizer_;
  std::filesystem::path folder_;
  std::filesystem::path codec_folder_;
  PipelineOptions options_;
  decltype(SpeakOptions::normalize) normalize_;
  Maya3Config config_;
  std::unique_ptr<AnyTokenizer> tokenizer_;
  std::optional<MimiConfig> codec_config_;
  std::unique_ptr<Synthesizer> model_;
};

LAMINA_BODY Family maya3_family(LoadSynthesizer load_model, EncodeSpeaker encode) {
  const auto recognises = [](const std::filesystem::path& folder, const ConfigFile& file) {
    return is_present(folder / "maya3_config.json") || file.get<std::string>("model_type", "") == "maya3";
  };
  const auto open = [load_model, encode](const auto&... arguments) {
    return std::make_unique<Maya3Speaker>(load_model, encode, arguments...);
  };
  return Family("maya3", recognises).add(SpeakJob{{open}}).check_with(check_configs<Maya3Config>);
}

}  // namespace lamina::detail::tts
