#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <utility>

#include <lamina/text/detail/jinja/call.hpp>
#include <lamina/text/detail/jinja/sequences.hpp>

namespace lamina::text::detail::jinja {

/// The place of a `for` loop, and the attributes of its variable `loop`. As in Jinja, the loop's condition is asked
/// about an item as late as can be, so it sees what earlier turns have set in a namespace.
class Loop {
 public:
  Loop(Budget& budget, const Value& items, std::function<bool(const Value&)> condition, std::size_t depth)
      : budget_(budget), source_(iterate(budget, items)), condition_(std::move(condition)), depth_(depth) {}

  /// Starts the next turn, if there is one.
  bool advance() { return has(turn_++); }
  Value current() const { return kept_[turn_ - 1]; }

  /// Absent if there is no such attribute. `lifetime` is that of this object.
  Value attribute(std::string_view name, const std::weak_ptr<void>& lifetime) {
    const std::size_t zero_based = name.ends_with('0') ? 1 : 0;
    if (name == "index" || name == "index0") return Value::count(turn_ - zero_based);
    if (name == "first") return Value::boolean(turn_ == 1);
    if (name == "last") return Value::boolean(!has(turn_));
    if (name == "previtem") return turn_ > 1 ? kept_[turn_ - 2] : Value::undefined("there is no previous item");
    if (name == "nextitem") return has(turn_) ? kept_[turn_] : Value::undefined("there is no next item");
    if (name == "length") return Value::count(size());
    if (name == "revindex" || name == "revindex0") return Value::count(size() - turn_ + 1 - zero_based);
    if (name == "depth" || name == "depth0") return Value::count(depth_ - zero_based);
    if (name != "cycle" && name != "changed") return {};
    const auto method = name == "cycle" ? &Loop::cycle : &Loop::changed;
    return budget_.object(
        {[this, method](Arguments& given) { return (this->*method)(given.positional); }, {}, lifetime});
  }

 private:
  bool has(std::size_t index) {
    while (index >= kept_.size() && asked_ < source_.items().size()) {
      const Value& next = source_.items()[asked_++];
      budget_.spend(4);
      if (condition_(next)) kept_.push_back(next);
    }
    return index < kept_.size();
  }

  std::size_t size() {
    has(source_.items().size());
    return kept_.size();
  }

  Value cycle(const Values& choices) {
    if (choices.empty()) throw Fault("cycle needs an argument");
    return choices[(turn_ - 1) % choices.size()];
  }

  Value changed(const Values& values) {
    const Value before = std::exchange(watched_, budget_.list(values));
    return Value::boolean(!equal(budget_, before, watched_));
  }

  Budget& budget_;
  Value source_, watched_;
  std::function<bool(const Value&)> condition_;
  Values kept_;
  std::size_t depth_, asked_ = 0, turn_ = 0;
};

}  // namespace lamina::text::detail::jinja
