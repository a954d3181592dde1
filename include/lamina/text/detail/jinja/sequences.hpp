#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include <lamina/text/detail/jinja/budget.hpp>
#include <lamina/text/detail/jinja/characters.hpp>

// Iterating, measuring, slicing, comparing and sorting, as Python does them.
namespace lamina::text::detail::jinja {

inline bool is_iterable(const Value& value) {
  return value.has_items() || value.is(Kind::string) || value.is(Kind::dict) || value.is(Kind::undefined);
}

/// What a loop over `value` meets, as a value that has items(). This uses up a generator.
inline Value iterate(Budget& budget, const Value& value) {
  value.require(is_iterable(value), "something to iterate over");
  Values items;
  if (value.is(Kind::generator)) {
    const std::size_t taken = std::exchange(value.list().taken, value.items().size());
    items.assign(value.items().begin() + static_cast<std::ptrdiff_t>(taken), value.items().end());
  } else if (value.has_items()) {
    return value;
  } else if (value.is(Kind::dict)) {
    for (const auto& member : value.dict().members) items.push_back(member.first);
  } else if (value.is(Kind::string)) {
    for_each_char(value.view(), [&](std::string_view letter, char32_t) {
      items.push_back(budget.string(value.text().part(letter)));
    });
  }
  return budget.list(std::move(items));
}

/// A copy of what a loop over `value` meets.
inline Values items_of(Budget& budget, const Value& value) {
  Values items = iterate(budget, value).items();
  budget.spend(items.size());
  return items;
}

/// A dict's (key, value) tuples.
inline Values pairs_of(Budget& budget, const Value& dict) {
  Values pairs;
  for (const auto& [key, value] : dict.dict().members) pairs.push_back(budget.list({key, value}, Kind::tuple));
  return pairs;
}

inline std::size_t length(Budget& budget, const Value& value) {
  value.require(is_iterable(value) && !value.is(Kind::generator), "something with a length");
  if (value.is(Kind::string)) {
    budget.scan(value.text().size());
    return count_characters(value.view());
  }
  return value.is(Kind::dict) ? value.dict().members.size() : value.has_items() ? value.items().size() : 0;
}

/// `value[start:stop:step]`, where a bound may be absent or none.
inline Value slice(Budget& budget, const Value& value, const Value& start, const Value& stop,
                   const Value& stride = {}) {
  value.require(value.is(Kind::string) || value.is_sequence(), "a string or a list to slice");
  const auto size = static_cast<Integer>(length(budget, value));
  const Integer step = std::clamp(stride.integer_or(1), -size - 1, size + 1);
  if (step == 0) throw Fault("the step of a slice cannot be zero");
  const Integer low = step > 0 ? 0 : -1, high = size + low;
  const auto place = [&](const Value& bound, Integer fallback) {
    if (!bound.given()) return fallback;
    return std::clamp(bound.as_integer() < 0 ? bound.whole + size : bound.whole, low, high);
  };
  const Integer first = place(start, step > 0 ? low : high), end = place(stop, step > 0 ? high : low);
  if (value.is(Kind::string) && step == 1) {
    const auto offset = [&](Integer at) { return offset_of(value.view(), static_cast<std::size_t>(at)); };
    return budget.string(value.text().part(offset(first), offset(std::max(first, end))), value.safe);
  }
  const Value all = iterate(budget, value);
  Values items;
  for (Integer at = first; step > 0 ? at < end : at > end; at += step) {
    items.push_back(all.items()[static_cast<std::size_t>(at)]);
  }
  if (value.is_sequence()) return budget.list(std::move(items), value.kind);
  Text text;
  for (const Value& letter : items) text.append(letter.text());
  return budget.string(std::move(text), value.safe);
}

inline std::partial_ordering order(Budget& budget, const Value& left, const Value& right);

inline bool equal(Budget& budget, const Value& left, const Value& right) {
  budget.spend();
  if (left.is_number() && right.is_number()) return std::is_eq(order(budget, left, right));
  if (left.kind != right.kind) return false;
  if (left.is(Kind::undefined) || left.content == right.content) return true;
  if (left.is(Kind::string)) return left.text().size() == right.text().size() && std::is_eq(order(budget, left, right));
  if (left.is_sequence() || left.is(Kind::view)) {
    return std::equal(left.items().begin(), left.items().end(), right.items().begin(), right.items().end(),
                      [&](const Value& one, const Value& other) { return equal(budget, one, other); });
  }
  if (!left.is(Kind::dict) || left.dict().members.size() != right.dict().members.size()) return false;
  for (const auto& [key, value] : left.dict().members) {
    const Value* other = budget.find(right.dict(), key);
    if (other == nullptr || !equal(budget, value, *other)) return false;
  }
  return true;
}

inline std::partial_ordering order(Budget& budget, const Value& left, const Value& right) {
  budget.spend();
  if (left.is_whole() && right.is_whole()) return left.whole <=> right.whole;
  if (left.is_number() && right.is_number()) return left.as_real() <=> right.as_real();
  if (left.is(Kind::string) && right.is(Kind::string)) {
    budget.spend(std::min(left.text().size(), right.text().size()) / 256);
    return left.view() <=> right.view();  // UTF-8 sorts as its code points do.
  }
  left.require_defined();
  right.require_defined();
  if (!left.is_sequence() || left.kind != right.kind) throw Fault("cannot order ", left.type(), " and ", right.type());
  const Values &ones = left.items(), &others = right.items();
  for (std::size_t at = 0; at < ones.size() && at < others.size(); ++at) {
    if (!equal(budget, ones[at], others[at])) return order(budget, ones[at], others[at]);
  }
  return ones.size() <=> others.size();
}

/// `item in whole`.
inline bool is_in(Budget& budget, const Value& item, const Value& whole) {
  if (whole.is(Kind::dict)) return budget.find(whole.dict(), item) != nullptr;
  if (whole.is(Kind::string)) {
    budget.spend(whole.text().size() / 64);
    return find_bytes(whole.view(), item.view()) != kNowhere;
  }
  const Value all = iterate(budget, whole);
  return std::any_of(all.items().begin(), all.items().end(),
                     [&](const Value& other) { return equal(budget, item, other); });
}

/// Sorts `items` by `key(item)`, and keeps the order of equal ones. Unlike std::sort, a tree survives keys that have
/// no consistent order, such as NaN.
inline Values sorted(Budget& budget, const Values& items, bool reverse, const std::function<Value(const Value&)>& key) {
  const auto before = [&](const Value& one, const Value& other) {
    return std::is_lt(reverse ? order(budget, other, one) : order(budget, one, other));
  };
  std::multimap<Value, const Value*, decltype(before)> tree(before);
  for (const Value& item : items) tree.emplace(key(item), &item);
  Values result;
  for (const auto& entry : tree) result.push_back(*entry.second);
  return result;
}

}  // namespace lamina::text::detail::jinja
