#pragma once

#include <cstddef>
#include <exception>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/detail/json.hpp>
#include <lamina/text/detail/jinja/budget.hpp>

namespace lamina::text::detail::jinja {

/// Python's json.loads, on the events of nlohmann's parser: a Json would lose the order of keys, and turn a long
/// integer into a float. Every string is the caller's.
class JsonReader {
 public:
  static Value read(Budget& budget, std::string_view json) {
    JsonReader reader(budget);
    Json::sax_parse(json, &reader);
    return reader.open_.front().at(0);
  }

  bool null() { return put(Value::none()); }
  bool boolean(bool value) { return put(Value::boolean(value)); }
  bool number_integer(Json::number_integer_t value) { return put(Value::integer(value)); }
  bool number_unsigned(Json::number_unsigned_t value) {
    if (std::cmp_greater(value, std::numeric_limits<Integer>::max())) refuse_integer(concat(value));
    return put(Value::integer(static_cast<Integer>(value)));
  }
  bool number_float(Json::number_float_t value, const std::string& spelling) {
    if (spelling.find_first_not_of("-0123456789") == kNowhere) refuse_integer(spelling);
    return put(Value::real(value));
  }
  bool string(const std::string& value) { return put(budget_.string(Text(value, Author::caller))); }
  bool key(const std::string& name) { return string(name); }
  bool binary(const Json::binary_t& /*value*/) { return false; }

  bool start_array(std::size_t /*size*/) {
    if (open_.size() > kMaxJsonDepth) throw Fault("JSON nested deeper than ", kMaxJsonDepth, " levels");
    open_.emplace_back();
    return true;
  }
  bool end_array() { return put(budget_.list(close())); }

  bool start_object(std::size_t size) { return start_array(size); }
  bool end_object() {
    const Values parts = close();
    Dict dict;
    for (std::size_t at = 0; at < parts.size(); at += 2) budget_.set(dict, parts[at], parts[at + 1]);
    return put(budget_.dict(std::move(dict)));
  }

  bool parse_error(std::size_t /*offset*/, const std::string& /*token*/, const std::exception& error) const {
    const std::string_view message = error.what();  // Starts with an error code.
    throw Fault("not valid JSON (", message.substr(message.find(' ') + 1, 160), ")");
  }

 private:
  explicit JsonReader(Budget& budget) : budget_(budget), open_(1) {}

  [[noreturn]] static void refuse_integer(std::string_view digits) {
    throw Fault("the integer ", digits.substr(0, 40), " does not fit in 64 bits");
  }

  bool put(Value value) {
    budget_.expect_items(open_.back().size() + 1);
    open_.back().push_back(std::move(value));
    return true;
  }

  Values close() {
    Values items = std::move(open_.back());
    open_.pop_back();
    return items;
  }

  Budget& budget_;
  std::vector<Values> open_;  // The document, and then each list or object that is open, with keys before values.
};

}  // namespace lamina::text::detail::jinja
