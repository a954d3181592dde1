#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/error.hpp>
#include <lamina/text/detail/bert_normalizer.hpp>
#include <lamina/text/detail/charsmap.hpp>
#include <lamina/text/detail/regex.hpp>
#include <lamina/text/detail/strings.hpp>
#include <lamina/text/detail/unicode.hpp>

namespace lamina::text::detail {

/// Calls `visit(step, type)` for `stage`, or for each step of it if it is a Sequence with its list under `key`.
inline void for_each_step(const JsonField& stage, std::string_view key,
                          const std::function<void(const JsonField&, const std::string&)>& visit) {
  if (!stage) return;
  const std::string& type = stage["type"].string();
  if (type != "Sequence") return visit(stage, type);
  stage[key].for_each_item([&](const JsonField& step) { for_each_step(step, key, visit); });
}

/// Reads `{"String": ...}` or `{"Regex": ...}`.
inline Regex read_pattern(const JsonField& pattern) {
  if (const JsonField literal = pattern["String"]) return {Regex::escape(literal.filled_string()), literal.where()};
  return {pattern["Regex"].string(), pattern["Regex"].where()};
}

/// Rewrites text before it is split. With no steps, it leaves text as it is.
class Normalizer {
 public:
  using Step = std::function<std::string(std::string_view)>;

  Normalizer() = default;
  explicit Normalizer(Step step) : steps_{std::move(step)} {}
  explicit Normalizer(Charsmap rules) : steps_{precompiled(std::move(rules))} {}

  /// Appends the steps of a tokenizer.json's `normalizer`.
  void read(const JsonField& stage) {
    for_each_step(stage, "normalizers",
                  [&](const JsonField& step, const std::string& type) { steps_.push_back(read_step(step, type)); });
  }

  std::string operator()(std::string_view text) const {
    std::string normal(text);
    for (const Step& step : steps_) normal = step(normal);
    return normal;
  }

  /// Whether a character is removed from the start of a text but not from within one. For tokenizers, what follows it
  /// is then not at the start.
  bool strips(std::string_view character) const {
    return (*this)(character).empty() && (*this)(concat('a', character, 'a')) != (*this)("aa");
  }

 private:
  static Step precompiled(Charsmap charsmap) {
    return [rules = std::move(charsmap)](std::string_view text) { return rules.by_graphemes(text); };
  }

  static Step read_step(const JsonField& step, const std::string& type) {
    if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
      return [compatible = contains(type, "K"), compose = type.ends_with('C')](std::string_view text) {
        return normal_form(text, compatible, compose);
      };
    }
    if (type == "BertNormalizer") return BertNormalizer(step);
    if (type == "Prepend") {
      return [prefix = step["prepend"].string()](std::string_view text) {
        return text.empty() ? std::string() : concat(prefix, text);
      };
    }
    if (type == "Replace") {
      return [pattern = read_pattern(step["pattern"]), content = step["content"].string()](std::string_view text) {
        std::string replaced;
        std::size_t copied = 0;
        for (const Range match : pattern.find_all(text)) {
          replaced.append(Range{copied, match.begin}.of(text)).append(content);
          copied = match.end;
        }
        return replaced += text.substr(copied);
      };
    }
    if (type != "Precompiled") step["type"].refuse();
    const JsonField encoded = step["precompiled_charsmap"];
    const auto bytes = decode_base64(encoded ? encoded.string() : "");
    encoded.expect(bytes.has_value(), "base64");
    return precompiled({*bytes, encoded.where()});
  }

  std::vector<Step> steps_;
};

}  // namespace lamina::text::detail
