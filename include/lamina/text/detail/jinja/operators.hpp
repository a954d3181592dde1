#pragma once

#include <algorithm>
#include <cmath>
#include <compare>
#include <cstddef>
#include <string_view>
#include <utility>

#include <lamina/text/detail/jinja/formatting.hpp>
#include <lamina/text/detail/jinja/sequences.hpp>

namespace lamina::text::detail::jinja {

/// `op` is one of + - * // % **. A divisor is not zero, and an exponent is not negative.
inline Integer calculate(std::string_view op, Integer left, Integer right) {
  Integer result = 0;
  if (op == "**") {
    if (right < 2) return right == 0 ? 1 : left;
    const Integer root = calculate(op, left, right / 2);
    return calculate("*", calculate("*", root, root), right % 2 == 0 ? 1 : left);
  }
  if (op == "//" || op == "%") {
    if (right == -1) return op == "%" ? 0 : calculate("-", Integer{0}, left);
    const bool rounded_up = left % right != 0 && (left < 0) != (right < 0);
    return op == "%" ? left % right + (rounded_up ? right : 0) : left / right - (rounded_up ? 1 : 0);
  }
  const bool overflow = op == "+"   ? __builtin_add_overflow(left, right, &result)
                        : op == "-" ? __builtin_sub_overflow(left, right, &result)
                                    : __builtin_mul_overflow(left, right, &result);
  if (overflow) throw Fault("an integer does not fit in 64 bits");
  return result;
}

inline Value calculate(std::string_view op, const Value& one, const Value& other) {
  const double left = one.as_real(), right = other.as_real();
  const bool divides = op == "/" || op == "//" || op == "%", inverts = op == "**" && right < 0;
  if ((divides && right == 0) || (inverts && left == 0)) throw Fault("division by zero");
  if (one.is_whole() && other.is_whole() && op != "/" && !inverts) {
    return Value::integer(calculate(op, one.whole, other.whole));
  }
  if (op == "**") return Value::real(std::pow(left, right));
  if (op == "/") return Value::real(left / right);
  if (!divides) return Value::real(op == "+" ? left + right : op == "-" ? left - right : left * right);
  double rest = std::fmod(left, right);
  if (rest != 0 && (rest < 0) != (right < 0)) rest += right;
  return Value::real(op == "%" ? std::copysign(rest, right) : std::round((left - rest) / right));
}

inline Value repeat(Budget& budget, const Value& value, Integer count) {
  const auto times = static_cast<std::size_t>(std::clamp<Integer>(count, 0, kMaxHeldBytes));
  if (value.is(Kind::string)) {
    budget.spend(std::min(times * value.text().size(), kMaxTextBytes) / 64);
    return budget.string(value.text().repeated(times), value.safe);
  }
  const std::size_t size = times * value.items().size();
  budget.expect_items(size);
  budget.spend(size);
  Values items;
  while (items.size() < size) items.insert(items.end(), value.items().begin(), value.items().end());
  return budget.list(std::move(items), value.kind);
}

/// `op` is one of + - * / // % ** ~.
inline Value combine(Budget& budget, std::string_view op, const Value& left, const Value& right) {
  if (op == "~" || (op == "+" && left.is(Kind::string) && right.is(Kind::string))) {
    const bool safe = op == "+" && (left.safe || right.safe);
    const auto convert = safe ? to_safe : to_string;
    Text sum = convert(budget, left).text();
    sum.append(convert(budget, right).text());
    return budget.string(std::move(sum), safe);
  }
  if (left.is_number() && right.is_number()) return calculate(op, left, right);
  if (op == "%" && left.is(Kind::string)) return format_percent(budget, left, right);
  if (op == "+" && left.is_sequence() && left.kind == right.kind) {
    budget.expect_items(left.items().size() + right.items().size());
    Values items = left.items();
    items.insert(items.end(), right.items().begin(), right.items().end());
    return budget.list(std::move(items), left.kind);
  }
  const auto repeats = [](const Value& value) { return value.is(Kind::string) || value.is_sequence(); };
  if (op == "*" && repeats(left) && right.is_whole()) return repeat(budget, left, right.whole);
  if (op == "*" && repeats(right) && left.is_whole()) return repeat(budget, right, left.whole);
  left.require_defined();
  right.require_defined();
  throw Fault("'", op, "' does not apply to ", left.type(), " and ", right.type());
}

/// `op` is one of == != < <= > >=, "in" or "not in".
inline bool compare(Budget& budget, std::string_view op, const Value& left, const Value& right) {
  if (op == "==" || op == "!=") return equal(budget, left, right) == (op == "==");
  if (op.ends_with("in")) return is_in(budget, left, right) == (op == "in");
  const std::partial_ordering found = order(budget, left, right);
  return std::is_eq(found) ? op.ends_with('=') : op.starts_with('<') ? std::is_lt(found) : std::is_gt(found);
}

}  // namespace lamina::text::detail::jinja
