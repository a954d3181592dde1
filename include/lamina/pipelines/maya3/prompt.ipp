#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/maya3/detail/length.hpp>
#include <lamina/pipelines/maya3/prompt.hpp>

namespace lamina::maya3 {

LAMINA_BODY std::string language_of(std::string_view text) {
  constexpr std::array<const char*, 10> by_block{"en", "hi", "bn", "pa", "gu", "or", "ta", "te", "kn", "ml"};
  std::array<Index, by_block.size()> counts{};
  for (const char32_t code : detail::tts::to_code_points(text)) {
    const bool danda = code == 0x964 || code == 0x965;  // All the scripts use Devanagari's.
    if (detail::tts::within(code, 0x900, 0xD7F) && !danda) ++counts[1 + (code - 0x900) / 128];
  }
  return by_block[std::ranges::max_element(counts) - counts.begin()];
}

}  // namespace lamina::maya3

namespace lamina::detail::tts {

/// Turns text into the spans that prompts are made of.
class SpanWriter {
 public:
  SpanWriter(const Maya3Config& config, const AnyEncoder& tokenizer) : config_(config), tokenizer_(tokenizer) {}

  TokenId audio_token() const { return control_token("<|audio|>"); }

  /// One of the model's languages, as its config spells it.
  std::string language(const std::string& asked, std::string_view text) const {
    const std::string wanted = asked.empty() ? maya3::language_of(text) : asked;
    std::string known;
    for (const std::string& code : config_.languages) {
      if (lower_case(code) == lower_case(wanted)) return code;
      known += " " + code;
    }
    throw InputError("unknown language \"", wanted, "\"; the languages are", known);
  }

  /// The text without the whitespace around it, unless it cannot be spoken.
  std::u32string checked(std::string_view text, std::string_view what) const {
    std::u32string kept(trim(Text(to_code_points(text)), is_python_space));
    if (kept.empty()) throw InputError(what, " is empty");
    refuse_control_tokens(text, what);
    return kept;
  }

  /// The language token unless `language` is empty, the text, and the audio token.
  std::vector<TokenId> span(const std::string& language, const std::string& text) const {
    std::vector<TokenId> ids = tokenizer_.encode(text);
    if (!language.empty()) ids.insert(ids.begin(), control_token("<|lang:" + language + "|>"));
    ids.push_back(audio_token());
    const TokenId largest = std::ranges::max(ids);
    if (largest >= config_.backbone.vocab_size) {
      throw ConfigError("the tokenizer gives the id ", largest, ", outside the backbone's vocabulary of ",
                        config_.backbone.vocab_size);
    }
    return ids;
  }

  /// No piece of ordinary text has letters between angle brackets, as the tokenizer's pattern cuts them apart.
  void refuse_control_tokens(std::string_view text, std::string_view what) const {
    constexpr std::size_t longest = 64;
    for (std::size_t open = text.find('<'); open != std::string_view::npos; open = text.find('<', open + 1)) {
      std::string_view token = text.substr(open, longest);
      token = token.substr(0, token.find('>') + 1);
      if (std::ranges::any_of(token, [](unsigned char byte) { return is_latin(byte); }) && tokenizer_.find(token))
        throw InputError(what, " contains the control token ", token);
    }
  }

 private:
  TokenId control_token(const std::string& token) const {
    const std::optional<TokenId> id = tokenizer_.find(token);
    if (!id) throw ConfigError("the tokenizer has no token ", token, "; is it the release's own?");
    return *id;
  }

  const Maya3Config& config_;
  const AnyEncoder& tokenizer_;
};

LAMINA_BODY maya3::Script compose_script(const Maya3Config& config, const AnyEncoder& tokenizer,
                                         const maya3::Voice& voice, std::string_view text,
                                         const maya3::ScriptOptions& options) {
  if (!voice.name.empty() && (voice.clip || !voice.speaker.empty())) {
    throw InputError("the named voice ", voice.name, " was never trained with a reference clip or a speaker vector");
  }
  const SpanWriter writer(config, tokenizer);
  const std::u32string whole = writer.checked(text, "the text");
  const std::string language = writer.language(options.language, text);
  writer.refuse_control_tokens(voice.name, "the voice's name");
  maya3::Script script{{.speaker = voice.speaker, .audio_token = writer.audio_token()}};
  std::string clip_language;
  if (voice.clip) {
    const std::string transcript = to_utf8(writer.checked(voice.clip->text, "the reference transcript"));
    clip_language = writer.language(voice.clip->language, transcript);
    script.conditioning.reference_ids = writer.span(clip_language, transcript);
    script.conditioning.reference_codes = voice.clip->codes;
  }
  check_conditioning(script.conditioning, config);
  const Pace pace = pace_of(language);
  const std::string prefix = voice.name.empty() ? "" : "{" + voice.name + "}: ";
  for (const std::u32string& part : split_text(whole, pace)) {
    maya3::Piece piece{.least_frames = least_frames(part, pace), .text = to_utf8(part)};
    piece.ids = writer.span(language == clip_language ? "" : language, prefix + piece.text);
    const Index rows = script.conditioning.rows(config) + std::ssize(piece.ids);
    if (options.positions - rows < 8) {
      throw InputError("the prompt is too long: its ", rows, " rows leave under 8 of the context's ", options.positions,
                       " positions for speech", voice.clip ? "; use a shorter reference clip" : "");
    }
    piece.most_frames = std::min(most_frames(part, pace), options.positions - rows);
    piece.unguarded = unguarded_frames(part, pace);
    script.pieces.push_back(std::move(piece));
  }
  return script;
}

}  // namespace lamina::detail::tts
