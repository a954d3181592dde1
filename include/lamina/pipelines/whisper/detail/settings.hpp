#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/detail/paths.hpp>
#include <lamina/core/detail/strings.hpp>
#include <lamina/generate/generate.hpp>
#include <lamina/models/whisper/config.hpp>
#include <lamina/pipelines/detail/any_tokenizer.hpp>
#include <lamina/pipelines/whisper/detail/languages.hpp>
#include <lamina/pipelines/whisper/detail/rules.hpp>

namespace lamina::detail::whisper {

/// How a folder asks to be decoded. The ids of controls come from its tokenizer.
class Settings {
 public:
  /// `asked` is a language, or empty.
  Settings(const std::filesystem::path& folder, const WhisperConfig& config, const AnyTokenizer& tokenizer,
           const std::string& asked, const NoticeCallback& notice) {
    const auto control = [&](std::string_view name) {
      const auto id = tokenizer.find(concat("<|", name, "|>"));
      if (!id || *id >= config.vocab_size) throw ConfigError(folder, ": the vocabulary has no <|", name, "|>");
      return *id;
    };
    const auto file =
        folder / (is_present(folder / "generation_config.json") ? "generation_config.json" : "config.json");
    const ConfigFile fields = ConfigFile::read(file);
    start = control("startoftranscript");
    rules = read_rules(folder, fields, notice);
    if (fields.get<Index>("max_length", config.max_positions) < config.max_positions)
      tell(notice, fields.where("max_length"), " is not applied; the context limits a window's text");
    rules.end = control("endoftext");
    rules.first_time = control("notimestamps") + 1;
    timestamps = fields.get<bool>("return_timestamps", false);
    if (!fields.get<bool>("is_multilingual", config.vocab_size != kEnglishVocabulary)) {
      if (!asked.empty() && code_of(asked) != "en") throw InputError("this model knows only English, not ", asked);
      return;
    }
    for (const Language& known : kLanguages) {
      if (const auto id = tokenizer.find(concat("<|", known.code, "|>")); id && *id < config.vocab_size)
        languages[*id] = known.code;
    }
    if (languages.empty()) throw ConfigError(folder, ": the vocabulary has no token for any language");
    task = control(fields.choice("task", {"transcribe", "translate"}));
    const std::string name = asked.empty() ? fields.get<std::string>("language", "") : asked;
    if (!name.empty()) language = id_of(name);
    if (!name.empty() || fields.has("task")) return;
    read_forced(fields.has("forced_decoder_ids") ? file : folder / "config.json", control("transcribe"),
                control("translate"));
  }

  Rules rules;
  TokenId start = 0;
  std::map<TokenId, std::string> languages;  ///< Empty for a model of English alone, which is given no task either.
  std::optional<TokenId> language;           ///< Empty to detect it.
  TokenId task = 0;
  bool timestamps = false;

 private:
  static constexpr Index kEnglishVocabulary = 51864;

  static Rules read_rules(const std::filesystem::path& folder, const ConfigFile& fields, const NoticeCallback& notice) {
    const GenerateOptions options = GenerateOptions::read(folder);
    for (const char* field : {"do_sample", "repetition_penalty", "num_beams", "no_repeat_ngram_size", "bad_words_ids",
                              "condition_on_prev_tokens", "no_speech_threshold", "logprob_threshold",
                              "compression_ratio_threshold", "max_new_tokens", "min_new_tokens"}) {
      if (changes_decoding(fields, field))
        tell(notice, fields.where(field), " is not applied: Whisper decodes each window greedily, to its end");
    }
    Rules rules{.suppressed = options.bans.suppress_tokens, .suppressed_first = options.bans.begin_suppress_tokens};
    const char* latest = "max_initial_timestamp_index";
    if (fields.has(latest)) rules.latest_start = std::clamp<Index>(fields.get<Index>(latest), 0, ConfigFile::kMaxSize);
    return rules;
  }

  static bool changes_decoding(const ConfigFile& fields, std::string_view field) {
    if (field == "do_sample" || field == "condition_on_prev_tokens") return fields.get<bool>(field, false);
    if (field == "repetition_penalty" || field == "num_beams") return fields.get<double>(field, 1.0) != 1.0;
    return field == "no_repeat_ngram_size" ? fields.get<Index>(field, 0) != 0 : fields.has(field);
  }

  static std::string code_of(const std::string& name) {
    std::string bare = lower_case(trim(name, "<|>"));
    for (const auto known : {std::span<const Language>(kLanguages), std::span<const Language>(kOtherNames)}) {
      if (const auto found = std::ranges::find(known, bare, &Language::name); found != known.end())
        return std::string(found->code);
    }
    return bare;
  }

  TokenId id_of(const std::string& name) const {
    std::string known;
    for (const auto& [id, code] : languages) {
      if (code == code_of(name)) return id;
      known += " " + code;
    }
    throw InputError("this model has no language \"", name, "\"; it has", known);
  }

  /// The older way to set a language and a task: a list of [position, id or null].
  void read_forced(const std::filesystem::path& path, TokenId transcribe, TokenId translate) {
    const JsonFile file(path, JsonFile::Need::required);
    if (!file["forced_decoder_ids"]) return;
    file["forced_decoder_ids"].for_each_item([&](const JsonField& pair) {
      if (!pair.item(1)) return;
      const auto id = static_cast<TokenId>(pair.item(1).integer(0, ConfigFile::kMaxSize));
      if (languages.contains(id)) {
        language = id;
      } else if (id == transcribe || id == translate) {
        task = id;
      } else if (id != rules.first_time - 1) {
        pair.refuse("lamina forces only a language and a task");
      }
    });
  }
};

}  // namespace lamina::detail::whisper
