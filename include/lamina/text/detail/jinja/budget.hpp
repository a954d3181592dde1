#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/text/detail/jinja/value.hpp>

namespace lamina::text::detail::jinja {

/// Whether an Integer can hold the whole part of `number`.
inline bool fits_integer(double number) { return number >= -0x1p63 && number < 0x1p63; }

/// Makes the values of one rendering, and counts its work and the memory that they hold. It must outlive them.
class Budget {
 public:
  explicit Budget(std::uint64_t steps = kMaxSteps) : most_steps_(steps) {}
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  void spend(std::uint64_t steps = 1) {
    if (steps > most_steps_ - steps_) throw Fault("the template takes more than the limit of ", most_steps_, " steps");
    steps_ += steps;
  }
  /// Pays for going through the characters of a text.
  void scan(std::size_t bytes) { spend(1 + bytes / 8); }

  /// Refuses a list of `count` items before it is built, if there is no room for it.
  void expect_items(std::size_t count) const { check_room(std::min(count, kMaxHeldBytes) * sizeof(Value)); }

  Value string(Text text, bool safe = false) {
    const std::size_t bytes = 2 * text.size();
    return {.kind = Kind::string, .safe = safe, .content = hold(std::move(text), bytes)};
  }

  Value list(Values items, Kind kind = Kind::list) {
    int nesting = 0;
    for (const Value& item : items) nesting = std::max(nesting, item.nesting);
    const std::size_t bytes = items.size() * sizeof(Value);
    spend(items.size());
    return {.kind = kind, .nesting = around(nesting), .content = hold(List{std::move(items)}, bytes)};
  }

  Value dict(Dict dict) {
    int nesting = 0;
    for (const auto& [key, value] : dict.members) nesting = std::max({nesting, key.nesting, value.nesting});
    std::size_t bytes = 0;
    for (const auto& place : dict.places) bytes += kMemberBytes + place.first.size();
    return {.kind = Kind::dict, .nesting = around(nesting), .content = hold(std::move(dict), bytes)};
  }

  /// Namespaces can refer to each other in a circle, so the budget owns them and their values do not.
  Value space(Dict dict) {
    spaces_.push_back(this->dict(std::move(dict)).content);
    return {.kind = Kind::space, .content = std::shared_ptr<void>(std::shared_ptr<void>(), spaces_.back().get())};
  }

  /// `nesting` is that of the values which the functions own.
  Value object(Object object, int nesting = 0) {
    return {.kind = Kind::object, .nesting = around(nesting), .content = hold(std::move(object), sizeof(Object))};
  }

  /// Equal for keys that Python takes to be the same, such as 1, 1.0 and True.
  std::string identity(const Value& key) {
    spend();
    if (key.is(Kind::string)) {
      scan(key.text().size());
      return concat('s', key.view());
    }
    if (key.is_whole()) return concat('n', key.whole);
    if (key.is(Kind::real)) {
      const bool whole = fits_integer(key.fraction) && std::trunc(key.fraction) == key.fraction;
      return whole ? concat('n', static_cast<Integer>(key.fraction)) : concat('f', key.fraction);
    }
    if (key.is(Kind::none) || key.is(Kind::undefined)) return std::string(key.type());
    key.require(key.is(Kind::tuple), "a value that can be a key");
    std::string all = "t";
    for (const Value& item : key.items()) {
      const std::string part = identity(item);
      all += concat(part.size(), ':', part);
      spend(part.size());
    }
    return all;
  }

  const Value* find(const Dict& dict, const Value& key) {
    const auto found = dict.places.find(identity(key));
    return found == dict.places.end() ? nullptr : &dict.members[found->second].second;
  }

  void set(Dict& dict, const Value& key, Value value) {
    const auto [place, is_new] = dict.places.try_emplace(identity(key), dict.members.size());
    if (is_new) dict.members.emplace_back(key, Value());
    dict.members[place->second].second = std::move(value);
    spend(is_new ? 8 : 0);  // A namespace grows after its memory was counted, so the steps must bound it.
  }

 private:
  static constexpr std::size_t kValueBytes = 128, kMemberBytes = 192;  // With what the allocator adds.

  template <class Content>
  struct Held {
    Held(Content&& value, std::size_t size, std::size_t& sum) : content(std::move(value)), bytes(size), total(sum) {
      total += bytes;
    }
    Held(const Held&) = delete;
    Held& operator=(const Held&) = delete;
    ~Held() { total -= bytes; }

    Content content;
    std::size_t bytes;
    std::size_t& total;
  };

  template <class Content>
  std::shared_ptr<void> hold(Content content, std::size_t bytes) {
    check_room(bytes + kValueBytes);
    spend(1 + bytes / 256);
    const auto held = std::make_shared<Held<Content>>(std::move(content), bytes + kValueBytes, held_);
    return {held, &held->content};
  }

  void check_room(std::size_t bytes) const {
    if (bytes > kMaxHeldBytes - held_) throw Fault("the values take more than the limit of ", kMaxHeldBytes, " bytes");
  }

  /// Printing, comparing and freeing a value recurse.
  static int around(int nesting) {
    if (nesting == kMaxNesting) throw Fault("a value is nested deeper than the limit of ", kMaxNesting, " levels");
    return nesting + 1;
  }

  std::uint64_t most_steps_, steps_ = 0;
  std::size_t held_ = 0;
  std::vector<std::shared_ptr<void>> spaces_;
};

}  // namespace lamina::text::detail::jinja
