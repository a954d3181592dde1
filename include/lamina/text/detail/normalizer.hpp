#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/error.hpp>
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
  Normalizer() = default;
  explicit Normalizer(const JsonField& stage) {
    for_each_step(stage, "normalizers",
                  [&](const JsonField& step, const std::string& type) { steps_.push_back(read_step(step, type)); });
  }

  std::string operator()(std::string_view text) const {
    std::string normal(text);
    for (const Step& step : steps_) normal = step(normal);
    return normal;
  }

 private:
  using Step = std::function<std::string(std::string_view)>;

  static Step read_step(const JsonField& step, const std::string& type) {
    if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
      return [compatible = contains(type, "K"), compose = type.ends_with('C')](std::string_view text) {
        return normal_form(text, compatible, compose);
      };
    }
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
    // Refused only when used, since a speech model with such a vocabulary needs just to decode.
    return [where = step["type"].where()](std::string_view) -> std::string {
      throw ConfigError(where, ": \"Precompiled\" is not implemented, so this tokenizer can only decode");
    };
  }

  std::vector<Step> steps_;
};

}  // namespace lamina::text::detail
