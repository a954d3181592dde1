#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <lamina/core/error.hpp>

namespace lamina::text::detail {

/// Walks over the fields of one protocol buffer message. A nested message is the `bytes` of a field.
class ProtoFields {
 public:
  /// `file` names the file in errors. Both must outlive this.
  ProtoFields(std::string_view message, std::string_view file) : rest_(message), file_(file) {}

  /// Moves to the next field, if there is one.
  bool next() {
    if (rest_.empty()) return false;
    const std::uint64_t key = take_varint();
    number_ = key >> 3;
    wire_ = key & 7;
    if (number_ == 0) fail("a field has the number 0");
    if (wire_ == kVarint) {
      integer_ = take_varint();
    } else if (wire_ == kSized) {
      bytes_ = take(take_varint());
    } else if (wire_ == kFixed32 || wire_ == kFixed64) {
      bytes_ = take(wire_ == kFixed32 ? 4 : 8);
    } else {
      fail("a field has an unknown wire type");
    }
    return true;
  }

  std::uint64_t number() const { return number_; }

  std::int64_t integer() const {
    expect_wire(kVarint);
    return static_cast<std::int64_t>(integer_);
  }

  bool flag() const { return integer() != 0; }

  float real() const {
    expect_wire(kFixed32);
    std::uint32_t bits = 0;
    for (std::size_t at = 4; at-- > 0;) bits = bits << 8 | static_cast<unsigned char>(bytes_[at]);
    return std::bit_cast<float>(bits);
  }

  std::string_view bytes() const {
    expect_wire(kSized);
    return bytes_;
  }

  ProtoFields message() const { return {bytes(), file_}; }

 private:
  static constexpr std::uint64_t kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5;

  [[noreturn]] void fail(std::string_view why) const { throw FileError(file_, ": damaged or cut short: ", why); }

  void expect_wire(std::uint64_t wire) const {
    if (wire_ != wire) fail(lamina::detail::concat("field ", number_, " has the wrong type"));
  }

  std::string_view take(std::uint64_t size) {
    if (size > rest_.size()) fail("a field runs past the end");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::uint64_t take_varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::uint64_t byte = static_cast<unsigned char>(take(1).front());
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    fail("a number has more than 64 bits");
  }

  std::string_view rest_, file_, bytes_;
  std::uint64_t number_ = 0, wire_ = 0, integer_ = 0;
};

}  // namespace lamina::text::detail
