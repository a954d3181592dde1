#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <lamina/checkpoint/detail/tokenizer_files.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/strings.hpp>
#include <lamina/pipelines/detail/config_check.hpp>
#include <lamina/pipelines/speechllm/detail/listener.hpp>

namespace lamina::detail {

/// Gathers a clip, and asks SpeechLLM about it once it is whole.
class SpeechLlmListener final : public Listener {
 public:
  SpeechLlmListener(LoadDescriber load_model, const std::filesystem::path& folder, const PipelineOptions& options,
                    const ListenOptions& listen, OpenTokenizer open_tokenizer)
      : load_model_(load_model),
        folder_(folder),
        options_(options),
        asked_(asked_fields(listen)),
        config_(read_config<StockSpeechLlmConfig>(folder)),
        generation_{.max_tokens = listen.max_tokens.value_or(2000)} {
    if (listen.window_seconds) throw InputError("window_seconds is for CTC models; SpeechLLM takes a clip whole");
    refuse_language_and_timestamps(listen, "SpeechLLM");
    if (generation_.max_tokens < 1) throw InputError("max_tokens is ", generation_.max_tokens, "; expected 1 or more");
    config_.lora.alpha = listen.lora_alpha.value_or(config_.lora.alpha);
    config_.preprocessor.normalize |= listen.normalize;
    tokenizer_ = open_tokenizer(listen.tokenizer.empty() ? tokenizer_folder() : listen.tokenizer);
    if (tokenizer_->size() > config_.decoder.vocab_size) {
      throw InputError("the tokenizer has ", tokenizer_->size(), " tokens, and the model only ",
                       config_.decoder.vocab_size);
    }
    prompt_ =
        SpeechPromptFormat{}.encode(*tokenizer_, listen.instruction.value_or(SpeechPromptFormat::asking_for(asked_)));
    tell_of_excess_capacity(options, config_.decoder.max_positions);
    const Index capacity = options.capacity_for(config_.decoder.max_positions);
    room_ = capacity - prompt_.size() - std::min(generation_.max_tokens, capacity / 8);
    if (room_ < 1) {
      throw CapacityError("a context of ", capacity, " positions leaves no room for a clip beside the prompt's ",
                          prompt_.size(), " tokens and the answer");
    }
    if (!listen.defer_loading) model();
  }

  Index sample_rate() const override { return config_.preprocessor.sample_rate; }

  Transcript push(std::span<const float> samples) override {
    const Index length = std::ssize(clip_) + std::ssize(samples);
    if (config_.positions(length) > room_) config_.check_clip(length, room_);
    clip_.insert(clip_.end(), samples.begin(), samples.end());
    return {};
  }

  Transcript finish() override {
    config_.check_clip(std::ssize(clip_), room_);
    const Generation answer = model().answer(clip_, prompt_, generation_);
    Transcript heard{.text = std::string(trim(tokenizer_->decode(answer.tokens))), .reason = answer.reason};
    for (SpeechField& field : parse_speech_fields(heard.text)) {
      const auto asked = std::ranges::find(asked_, lower_case(field.name), lower_case);
      if (asked != asked_.end()) field.name = *asked;
      if (asked != asked_.end() || asked_.empty()) heard.fields.push_back(std::move(field));
    }
    return heard;
  }

  void reset() override { clip_.clear(); }

 private:
  /// None after an instruction of the caller's own.
  static std::vector<std::string> asked_fields(const ListenOptions& listen) {
    if (listen.instruction && !listen.fields.empty()) {
      throw InputError("the fields write the instruction, so they do not go with another");
    }
    for (const std::string& field : listen.fields) {
      if (std::ranges::count(SpeechPromptFormat::kFields, field) != 0) continue;
      std::string known;
      for (const std::string_view name : SpeechPromptFormat::kFields) known += concat(known.empty() ? "" : ", ", name);
      throw InputError("the field \"", field, "\" is not one of ", known);
    }
    return listen.instruction || !listen.fields.empty() ? listen.fields : std::vector<std::string>{"Transcript"};
  }

  std::filesystem::path tokenizer_folder() const {
    if (!options_.load.adapter.empty() && has_tokenizer(options_.load.adapter)) return options_.load.adapter;
    if (has_tokenizer(folder_)) return folder_;
    return resolve_name(options_, config_.tokenizer_name, hub::Files::tokenizer);
  }

  Describer& model() {
    if (!model_) model_ = load_model_(folder_, config_, options_);
    return *model_;
  }

  LoadDescriber load_model_;
  std::filesystem::path folder_;
  PipelineOptions options_;
  std::vector<std::string> asked_;
  StockSpeechLlmConfig config_;
  GenerateOptions generation_;
  std::unique_ptr<AnyTokenizer> tokenizer_;
  SpeechPrompt prompt_;
  Index room_ = 0;  // The positions that a clip may take.
  std::unique_ptr<Describer> model_;
  std::vector<float> clip_;
};

LAMINA_BODY Family speechllm_family(LoadDescriber load_model) {
  // Its `model_type`, "custom_model", identifies nothing.
  const auto recognises = [](const std::filesystem::path& /*folder*/, const ConfigFile& file) {
    return std::ranges::count(file.list<std::string>("architectures"), "SpeechLLMModel") != 0 ||
           (file.has("audio_encoder_name") && file.has("llm_model_name"));
  };
  const auto open = [load_model](const auto&... arguments) {
    return std::make_unique<SpeechLlmListener>(load_model, arguments...);
  };
  return Family("speechllm", recognises).add(ListenJob{{open}}).check_with(check_configs<StockSpeechLlmConfig>);
}

}  // namespace lamina::detail
