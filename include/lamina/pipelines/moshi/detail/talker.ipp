#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include <lamina/checkpoint/detail/tokenizer_files.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/codec_family.hpp>
#include <lamina/pipelines/detail/config_check.hpp>
#include <lamina/pipelines/moshi/detail/talker.hpp>

namespace lamina::detail {

class MoshiTalker final : public Talker {
 public:
  MoshiTalker(LoadDialogue load_model, const std::filesystem::path& folder, const PipelineOptions& options,
              const TalkOptions& talk, OpenTokenizer open_tokenizer)
      : load_model_(load_model),
        folder_(folder),
        options_(options),
        shuffled_depth_(talk.shuffled_depth),
        config_(read_config<MoshiConfig>(folder)),
        talk_{.sampling = sampling_of(talk), .capacity = options.capacity.value_or(StateOptions::kEndless)} {
    if (!talk.tokenizer.empty() || has_tokenizer(folder)) {
      words_ = open_tokenizer(talk.tokenizer.empty() ? folder : talk.tokenizer);
      talk_.decode_text = [words = words_.get()](TokenId id) { return words->push(id); };
    } else {
      tell(options.load.notice, folder, " has no tokenizer.json or SentencePiece model, so no words are shown");
    }
    if (!talk.defer_loading) load();
  }

  Index sample_rate() const override { return config_.codec.sample_rate; }
  Index frame_size() const override { return config_.codec.frame_size(); }

  TalkReply step(std::span<const float> frame) override {
    if (!dialogue_) load();
    MoshiReply reply = dialogue_->step(frame);
    return {reply.samples, std::move(reply.text)};
  }

  std::string finish() override { return words_ ? words_->finish() : std::string(); }

  void reset() override {
    if (!dialogue_) return load();
    finish();  // Drops a character that had begun.
    dialogue_->reset();
  }

 private:
  static MoshiSampling sampling_of(const TalkOptions& talk) {
    MoshiSampling both;
    both.audio.temperature = talk.temperature.value_or(both.audio.temperature);
    both.text.temperature = talk.text_temperature.value_or(talk.temperature.value_or(both.text.temperature));
    both.audio.top_k = talk.top_k.value_or(both.audio.top_k);
    both.text.top_k = talk.text_top_k.value_or(talk.top_k.value_or(both.text.top_k));
    both.text.seed = talk.seed;
    both.audio.seed = talk.seed + 1;
    both.text.check();
    both.audio.check();
    return both;
  }

  void load() {
    const WeightSource stored = open_checkpoint(folder_);
    dialogue_ = load_model_(shuffled_depth_ ? unshuffle_moshi_depth(stored) : stored, config_, options_, talk_);
  }

  LoadDialogue load_model_;
  std::filesystem::path folder_;
  PipelineOptions options_;
  bool shuffled_depth_;
  MoshiConfig config_;
  MoshiOptions talk_;
  std::unique_ptr<AnyTokenizer> words_;
  std::unique_ptr<Dialogue> dialogue_;
};

LAMINA_BODY Family moshi_family(LoadDialogue load_model) {
  const auto open = [load_model](const auto&... arguments) {
    return std::make_unique<MoshiTalker>(load_model, arguments...);
  };
  const auto check = [](const std::filesystem::path& folder, std::string_view kind) {
    (kind == CodecJob::kKind ? check_configs<MimiConfig> : check_configs<MoshiConfig>)(folder, kind);
  };
  return Family("moshi").add(TalkJob{{open}}).check_with(check);
}

}  // namespace lamina::detail
