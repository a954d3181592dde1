#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/detail/mapped_file.hpp>
#include <lamina/core/detail/paths.hpp>
#include <lamina/text/detail/regex.hpp>
#include <lamina/text/detail/strings.hpp>

namespace lamina::text::detail {

/// A Jinja chat template. It is never run: it is searched for the strings that tell formats and variants apart.
class ChatTemplate {
 public:
  ChatTemplate(std::string_view source, std::string origin) : origin_(std::move(origin)) {
    while (!source.empty()) {
      const std::size_t tag = find_tag(source);
      if (tag > 0) strings_.emplace_back(source.substr(0, tag));
      source.remove_prefix(tag);
      if (source.starts_with("{#")) {
        source.remove_prefix(std::min(source.find("#}"), source.size() - 2) + 2);
      } else if (!source.empty()) {
        read_tag(source);
      }
    }
  }

  /// As in transformers, chat_template.jinja wins over the config.
  static std::optional<ChatTemplate> read(const std::filesystem::path& folder) {
    if (const auto path = folder / "chat_template.jinja"; is_present(path)) {
      const std::string source = decode_text(MappedFile(path).text());
      require_utf8(source, path.string());
      return ChatTemplate(replace_all(source, "\r\n", "\n"), path.string());
    }
    const JsonFile config(folder / "tokenizer_config.json", JsonFile::Need::optional);
    const JsonField entry = config["chat_template"];
    if (!entry) return std::nullopt;
    if (!entry.is_list()) return ChatTemplate(entry.string(), entry.where());
    std::optional<ChatTemplate> chosen;
    entry.for_each_item([&](const JsonField& named) {
      if (named["name"].string() == "default") chosen.emplace(named["template"].string(), named.where());
    });
    entry.expect(chosen.has_value(), "a template named \"default\"");
    return chosen;
  }

  const std::string& origin() const { return origin_; }

  /// Whether the code has `part`. Code is spelled with single quotes, and with no white space outside strings.
  bool has_code(std::string_view part) const { return contains(code_, part); }

  /// The last string that holds `part`, or an empty one.
  std::string_view last_string_with(std::string_view part) const {
    const auto found =
        std::find_if(strings_.rbegin(), strings_.rend(), [&](const std::string& text) { return contains(text, part); });
    return found == strings_.rend() ? std::string_view() : *found;
  }

  bool has_string(std::string_view part) const { return !last_string_with(part).empty(); }

  /// The last string that is set to a variable whose name ends in `name`, or an empty one.
  std::string_view string_set_to(std::string_view name) const {
    const std::size_t at = code_.rfind(concat(name, "='"));
    const auto found = at == std::string::npos ? string_at_.end() : string_at_.find(at + name.size() + 1);
    return found == string_at_.end() ? std::string_view() : strings_[found->second];
  }

  /// Whether each `<|name|>`, `<<NAME>>` or `[NAME]` in the strings is one of `known`.
  bool has_only_markers(std::initializer_list<std::string_view> known) const {
    const Regex marker(R"(<[|｜][^\s|｜]{1,64}[|｜]>|<</?[A-Z]+>>|\[/?[A-Z_]{4,}\])", origin_);
    for (const std::string& text : strings_) {
      for (const Range found : marker.find_all(text)) {
        if (std::find(known.begin(), known.end(), found.of(text)) == known.end()) return false;
      }
    }
    return true;
  }

 private:
  static std::size_t find_tag(std::string_view source) {
    for (std::size_t at = 0; at + 1 < source.size(); ++at) {
      if (source[at] == '{' && contains("{%#", source.substr(at + 1, 1))) return at;
    }
    return source.size();
  }

  void read_tag(std::string_view& source) {
    const std::string_view close = source.starts_with("{{") ? "}}" : "%}";
    while (!source.empty() && !source.starts_with(close)) {
      const char next = source.front();
      source.remove_prefix(1);
      if (next == '\'' || next == '"') {
        string_at_[code_.size()] = strings_.size();
        code_ += concat('\'', strings_.emplace_back(read_string(source, next)), '\'');
      } else if (next > ' ') {
        code_ += next;
      }
    }
    code_ += close;
    source.remove_prefix(std::min(close.size(), source.size()));
  }

  static std::string read_string(std::string_view& source, char quote) {
    std::string text;
    while (!source.empty()) {
      const bool escaped = source.front() == '\\' && source.size() > 1;
      const char next = source[escaped ? 1 : 0];
      source.remove_prefix(escaped ? 2 : 1);
      if (!escaped && next == quote) break;
      text += escaped && next == 'n' ? '\n' : escaped && next == 't' ? '\t' : next;
    }
    return text;
  }

  std::string origin_, code_;
  std::vector<std::string> strings_;
  std::map<std::size_t, std::size_t> string_at_;  // From a place in the code to an index of the strings.
};

}  // namespace lamina::text::detail
