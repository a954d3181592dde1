#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <lamina/generate/detail/json/limits.hpp>

namespace lamina::detail::json {

constexpr bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

constexpr bool is_part_of_number(char byte) {
  return is_digit(byte) || byte == '-' || byte == '+' || byte == '.' || byte == 'e' || byte == 'E';
}

/// Reads a JSON number byte by byte. It keeps to those that a double can hold, as many parsers refuse the rest.
class NumberReader {
 public:
  /// False if no number goes on with `byte`.
  bool push(char byte) {
    if (is_digit(byte)) return push_digit(byte);
    if (byte == '-' && part_ == Part::start) return begin(Part::whole);
    if (byte == '.') return part_ == Part::whole && complete() && begin(Part::fraction);
    if (byte == 'e' || byte == 'E') return part_ < Part::exponent_mark && complete() && begin(Part::exponent_mark);
    return part_ == Part::exponent_mark && begin(byte == '-' ? Part::negative_exponent : Part::exponent);
  }

  bool complete() const { return digits_ > 0; }

  /// Whether the bytes so far start an integer, as 12 or, `with_point`, as 12.0.
  bool starts_integer(bool with_point) const {
    return part_ == Part::whole || (with_point && part_ == Part::fraction && digits_ <= 1 && all_zeros_);
  }

 private:
  enum class Part : std::uint8_t { start, whole, fraction, exponent_mark, exponent, negative_exponent };
  enum class Order : std::uint8_t { below, equal, above };

  static constexpr int kMaxExponentDigits = 3;
  /// The greatest double is 0.17976931348623157e309.
  static constexpr std::string_view kGreatestDigits = "17976931348623157";
  static constexpr int kGreatestExponent = 309;

  bool begin(Part part) {
    part_ = part;
    digits_ = 0;
    all_zeros_ = true;
    return true;
  }

  bool push_digit(char digit) {
    if (part_ == Part::start) begin(Part::whole);
    if (part_ == Part::exponent_mark) begin(Part::exponent);
    if (part_ > Part::exponent_mark) return push_exponent_digit(digit);
    if (digits_ == kMaxDigits || (part_ == Part::whole && digits_ == 1 && all_zeros_)) return false;
    if (order_ == Order::equal) {
      const auto place = static_cast<std::size_t>(part_ == Part::whole ? digits_ : whole_digits_ + digits_);
      const char greatest = place < kGreatestDigits.size() ? kGreatestDigits[place] : '0';
      if (digit != greatest) order_ = digit < greatest ? Order::below : Order::above;
    }
    ++digits_;
    if (part_ == Part::whole) whole_digits_ = digits_;
    all_zeros_ = all_zeros_ && digit == '0';
    return true;
  }

  bool push_exponent_digit(char digit) {
    if (digits_++ == kMaxExponentDigits) return false;
    exponent_ = static_cast<std::int16_t>(exponent_ * 10 + (digit - '0'));
    return part_ == Part::negative_exponent ||
           whole_digits_ + exponent_ + (order_ == Order::above ? 1 : 0) <= kGreatestExponent;
  }

  Part part_ = Part::start;
  Order order_ = Order::equal;  // How the digits compare with those of the greatest double.
  bool all_zeros_ = true;       // Of this part, as is `digits_`.
  std::int16_t digits_ = 0, whole_digits_ = 0, exponent_ = 0;
};

}  // namespace lamina::detail::json
