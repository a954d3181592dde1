#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/detail/config_check.hpp>
#include <lamina/pipelines/whisper/detail/listener.hpp>
#include <lamina/pipelines/whisper/detail/settings.hpp>

namespace lamina::detail::whisper {

/// Holds at most a window of samples. A longer recording is decoded with timestamps, which say where the next window
/// starts.
class WindowListener final : public Listener {
 public:
  WindowListener(LoadNetwork load_model, const std::filesystem::path& folder, const PipelineOptions& options,
                 const ListenOptions& listen, OpenTokenizer open_tokenizer)
      : config_(read_config<WhisperConfig>(folder)),
        tokenizer_(open_tokenizer(folder)),
        settings_(folder, config_, *tokenizer_, listen.language, options.load.notice),
        timestamps_(listen.timestamps || settings_.timestamps),
        capacity_(std::min(config_.max_positions, options.capacity_for(config_.max_positions))),
        language_(settings_.language) {
    refuse_describing(listen, "Whisper");
    if (listen.window_seconds) throw InputError("window_seconds is for CTC models; Whisper's window is fixed");
    if (capacity_ <= kLongestPrompt)
      throw CapacityError("a context of ", capacity_, " positions leaves no room for text");
    tell_of_lowered_capacity(options, config_.max_positions);
    network_ = load_model(folder, config_, options);
  }

  Index sample_rate() const override { return config_.features.sample_rate; }

  Transcript push(std::span<const float> samples) override {
    Transcript heard;
    while (!samples.empty()) {
      if (std::ssize(window_) == config_.window()) heard.append(decode_window(true));
      const auto taken = samples.first(std::min<std::size_t>(samples.size(), config_.window() - window_.size()));
      window_.insert(window_.end(), taken.begin(), taken.end());
      samples = samples.subspan(taken.size());
    }
    return heard;
  }

  Transcript finish() override {
    if (window_.empty() && passed_ == 0) throw InputError("the recording is empty");
    Transcript heard;
    // What is left of a longer recording may be less than a frame, which is silence to the model.
    while (std::ssize(window_) >= (passed_ == 0 ? 1 : config_.features.hop))
      heard.append(decode_window(timestamps_ || passed_ > 0));
    return heard;
  }

  void reset() override {
    window_.clear();
    passed_ = 0;
    has_text_ = false;
    language_ = settings_.language;
  }

 private:
  static constexpr Index kLongestPrompt = 4;

  Index row_samples() const { return 2 * config_.features.hop; }

  /// What follows the start token. The first window of a recording decides its language.
  std::vector<TokenId> prompt(std::span<const float> logits, bool timed) {
    std::vector<TokenId> ids;
    if (!settings_.languages.empty()) {
      const auto logit_of = [&](const auto& language) { return logits[language.first]; };
      ids = {language_.value_or(std::ranges::max_element(settings_.languages, {}, logit_of)->first), settings_.task};
      language_ = ids[0];
    }
    if (!timed) ids.push_back(settings_.rules.first_time - 1);
    return ids;
  }

  Generation write(bool timed) {
    network_->hear(window_);
    std::span<float> logits = network_->follow(std::array{settings_.start});
    const std::vector<TokenId> ids = prompt(logits, timed);
    if (!ids.empty()) logits = network_->follow(ids);
    for (Generation written{.reason = StopReason::stop_id};; logits = network_->follow({&written.tokens.back(), 1})) {
      const TokenId id = settings_.rules.choose(logits, written.tokens, timed);
      if (id == settings_.rules.end) return written;
      written.tokens.push_back(id);
      if (1 + std::ssize(ids) + std::ssize(written.tokens) == capacity_)
        return {written.tokens, StopReason::context_full};
    }
  }

  Transcript decode_window(bool timed) {
    Generation written = write(timed);
    if (!timed) std::erase_if(written.tokens, [&](TokenId id) { return settings_.rules.is_time(id); });
    const Index held = std::ssize(window_);
    const Settled settled = settle(settings_.rules, written.tokens, ceil_div(held, row_samples()));
    const Index used = std::min(held, settled.rows * row_samples());
    Transcript heard{.reason = used < held ? StopReason::stop_id : written.reason,
                     .language = language_ ? settings_.languages.at(*language_) : "en"};
    const auto seconds = [&](Index rows) {
      return static_cast<double>(passed_ + std::min(held, rows * row_samples())) / static_cast<double>(sample_rate());
    };
    for (const auto& [start, end, tokens] : settled.stretches) {
      const std::string text = tokenizer_->decode(tokens);
      heard.text += has_text_ || !text.starts_with(' ') ? text : text.substr(1);
      has_text_ = has_text_ || !text.empty();
      heard.segments.push_back({seconds(start), seconds(end), std::string(trim(text)), tokens});
    }
    window_.erase(window_.begin(), window_.begin() + used);
    passed_ += used;
    return heard;
  }

  WhisperConfig config_;
  std::unique_ptr<AnyTokenizer> tokenizer_;
  Settings settings_;
  bool timestamps_;
  Index capacity_;
  std::unique_ptr<Network> network_;
  std::optional<TokenId> language_;
  std::vector<float> window_;
  Index passed_ = 0;  // The recording's samples before the window.
  bool has_text_ = false;
};

LAMINA_BODY Family family(LoadNetwork load_model) {
  const auto open = [load_model](const auto&... arguments) {
    return std::make_unique<WindowListener>(load_model, arguments...);
  };
  return Family("whisper").add(ListenJob{{open}}).check_with(check_configs<WhisperConfig>);
}

}  // namespace lamina::detail::whisper
