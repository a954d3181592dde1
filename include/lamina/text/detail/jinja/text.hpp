#pragma once

#include <cstddef>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/text/detail/jinja/limits.hpp>
#include <lamina/text/detail/strings.hpp>

namespace lamina::text::detail::jinja {

inline constexpr std::size_t kNowhere = std::string_view::npos;

/// In linear time, which std::string_view::find does not promise.
inline std::size_t find_bytes(std::string_view text, std::string_view wanted) {
  if (wanted.empty()) return 0;
  const void* found = ::memmem(text.data(), text.size(), wanted.data(), wanted.size());
  return found == nullptr ? kNowhere : static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
}

/// Who wrote a byte. Only the template's own bytes can be part of a control token.
enum class Author : char { markup, caller };

/// Valid UTF-8 that remembers the author of each byte.
class Text {
 public:
  Text() = default;
  explicit Text(std::string_view bytes, Author author = Author::markup) { append(bytes, author); }

  std::string_view view() const { return bytes_; }
  std::size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  Author author(std::size_t at) const { return static_cast<Author>(authors_[at]); }

  Text& append(std::string_view bytes, Author author = Author::markup) {
    check_room(bytes.size());
    bytes_ += bytes;
    authors_.append(bytes.size(), static_cast<char>(author));
    return *this;
  }

  /// Appends the bytes of `other` from `begin` up to `end`.
  Text& append(const Text& other, std::size_t begin = 0, std::size_t end = kNowhere) {
    const std::string_view bytes = other.view().substr(begin, end - begin);
    check_room(bytes.size());
    bytes_ += bytes;
    authors_.append(other.authors_, begin, bytes.size());
    return *this;
  }

  Text part(std::size_t begin, std::size_t end = kNowhere) const {
    Text cut;
    cut.append(*this, begin, end);
    return cut;
  }

  /// The part that `inside`, a piece of view(), covers.
  Text part(std::string_view inside) const {
    const auto begin = static_cast<std::size_t>(inside.data() - bytes_.data());
    return part(begin, begin + inside.size());
  }

  Text repeated(std::size_t times) const {
    if (empty() || times == 0) return {};
    Text all = repeated(times / 2);
    return all.append(Text(all)).append(*this, 0, times % 2 * size());
  }

  /// Calls `write(out, code, at)` for each character, and gives what it appends to `out` that character's author.
  template <class Write>
  Text rewritten(Write write) const {
    Text result;
    std::string piece;
    std::size_t at = 0;
    for_each_char(bytes_, [&](std::string_view letter, char32_t code) {
      piece.clear();
      write(piece, code, at);
      result.append(piece, author(at));
      at += letter.size();
    });
    return result;
  }

  std::vector<Range> ranges_of_caller() const {
    constexpr auto caller = static_cast<char>(Author::caller);
    std::vector<Range> ranges;
    for (std::size_t at = authors_.find(caller); at != kNowhere; at = authors_.find(caller, ranges.back().end)) {
      const std::size_t end = authors_.find_first_not_of(caller, at);
      ranges.push_back({at, end == kNowhere ? size() : end});
    }
    return ranges;
  }

 private:
  void check_room(std::size_t more) const {
    if (more > kMaxTextBytes - size()) throw Fault("a text is longer than the limit of ", kMaxTextBytes, " bytes");
  }

  std::string bytes_, authors_;
};

}  // namespace lamina::text::detail::jinja
