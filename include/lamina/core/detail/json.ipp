#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

/// Builds a document from the events of nlohmann's SAX parser, which alone show depth and order as they are met.
class JsonBuilder {
 public:
  JsonBuilder(Json& root, std::string_view text, const std::filesystem::path& origin, MemberOrder* order)
      : next_(&root), text_(text), origin_(origin), order_(order) {}

  bool null() { return put(nullptr); }
  bool boolean(bool value) { return put(value); }
  bool number_integer(Json::number_integer_t value) { return put(value); }
  bool number_unsigned(Json::number_unsigned_t value) { return put(value); }
  bool number_float(Json::number_float_t value, const std::string& /*spelling*/) { return put(value); }
  bool string(const std::string& value) { return put(value); }
  bool binary(const Json::binary_t& /*value*/) { return false; }

  bool start_array(std::size_t /*size*/) { return open(Json::value_t::array); }
  bool end_array() { return close(); }

  bool start_object(std::size_t /*size*/) {
    open(Json::value_t::object);
    // An object that a repeated key replaced may have had this address.
    if (order_ != nullptr) (*order_)[&members()].clear();
    return true;
  }
  bool key(const std::string& name) {
    if (order_ != nullptr) (*order_)[&members()].push_back(name);
    next_ = &(*open_.back())[name];
    return true;
  }
  bool end_object() { return close(); }

  bool parse_error(std::size_t /*offset*/, const std::string& /*token*/, const std::exception& error) const {
    const std::string_view message = error.what();  // Starts with an error code.
    throw FileError(origin_, ": not valid JSON (", message.substr(message.find(' ') + 1, 160), "); ",
                    describe_content(text_));
  }

 private:
  const Json::object_t& members() const { return members_of(*open_.back()); }

  bool put(Json value) {
    if (!open_.empty() && open_.back()->is_array()) next_ = &open_.back()->emplace_back();
    next_->swap(value);
    return true;
  }

  bool open(Json::value_t kind) {
    if (open_.size() == kMaxJsonDepth) throw FileError(origin_, ": JSON nested deeper than ", kMaxJsonDepth, " levels");
    put(kind);
    open_.push_back(next_);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  Json* next_;  // Where a value goes that is not in an array.
  std::vector<Json*> open_;
  std::string_view text_;
  const std::filesystem::path& origin_;
  MemberOrder* order_;
};

LAMINA_BODY std::string quote_non_finite(std::string_view text) {
  std::string quoted;
  std::size_t copied = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    } else if (at >= copied && (text[at] == 'N' || text[at] == 'I' || text[at] == '-')) {
      for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
        if (!text.substr(at).starts_with(word)) continue;
        quoted += concat(text.substr(copied, at - copied), '"', word, '"');
        copied = at + word.size();
      }
    }
  }
  return quoted += text.substr(copied);
}

LAMINA_BODY std::string decode_text(std::string_view content) {
  if (content.size() < 2 || content.size() % 2 != 0) return std::string(content);
  const bool little = content.starts_with("\xFF\xFE") || (content[0] != 0 && content[1] == 0);
  const bool big = content.starts_with("\xFE\xFF") || (content[0] == 0 && content[1] != 0);
  if (!little && !big) return std::string(content);
  std::u16string units;
  for (std::size_t at = 0; at < content.size(); at += 2) {
    const auto byte = [&](bool second) { return static_cast<unsigned char>(content[at + (second ? 1 : 0)]); };
    units += static_cast<char16_t>(byte(little) << 8 | byte(!little));
  }
  try {
    return std::filesystem::path(units).string();  // The standard library's only converter that is not deprecated.
  } catch (const std::filesystem::filesystem_error&) {
    return std::string(content);
  }
}

LAMINA_BODY std::string read_json_text(const std::filesystem::path& path) {
  const MappedFile file(path);
  if (file.text().size() > kMaxJsonBytes) throw FileError(path, ": larger than the limit of ", kMaxJsonBytes, " bytes");
  return quote_non_finite(decode_text(file.text()));
}

LAMINA_BODY Json parse_json(std::string_view text, const std::filesystem::path& origin, MemberOrder* order) {
  constexpr bool skip_comments = true;
  Json root;
  JsonBuilder builder(root, text, origin, order);
  Json::sax_parse(text, &builder, Json::input_format_t::json, /*strict=*/true, skip_comments);
  return root;
}

LAMINA_BODY Json read_json(const std::filesystem::path& path) { return parse_json(read_json_text(path), path); }

}  // namespace lamina::detail
