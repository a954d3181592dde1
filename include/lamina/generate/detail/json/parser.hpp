#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include <lamina/generate/detail/json/char_reader.hpp>
#include <lamina/generate/detail/json/grammar.hpp>
#include <lamina/generate/detail/json/id_pool.hpp>
#include <lamina/generate/detail/json/limits.hpp>
#include <lamina/generate/detail/json/number_reader.hpp>
#include <lamina/generate/detail/json/words.hpp>

namespace lamina::detail::json {

/// An array or object that is open.
struct Container {
  bool is_object = false;
  std::uint32_t outer = 0;  ///< Where the parser keeps the one around it.
  IdSet shapes = {};        ///< Those that it can still have.
  IdSet seen_keys = {};     ///< Only declared ones.
  WordId key = kNoWord;     ///< The latest.
  std::uint32_t size = 0;
};

/// A key, string, number, true, false or null that has begun.
struct Scalar {
  IdSet shapes = {};
  IdSet listed = {};  ///< The words that it may be.
  Prefix prefix = {};
  std::uint32_t length = 0;
  std::uint32_t free_length = 0;  ///< How long a string may grow without being listed.
  Kinds free_kinds = 0;           ///< Which numbers need not be listed.
  CharReader character = {};
  NumberReader number = {};
  const char* letters = nullptr;  ///< The rest of true, false or null.
};

/// A position in a text. It is cheap to copy, and means something only to its parser.
struct Cursor {
  enum class Place : std::uint8_t {
    before_value,
    before_first_item,
    before_key,
    before_first_key,
    before_colon,
    after_value,
    in_key,
    in_string,
    in_number,
    in_letters,
    at_end
  };

  Place place = Place::before_value;
  std::uint32_t nesting = 0, whitespace = 0;
  Container container;  ///< The innermost.
  Scalar scalar;

  /// How many more characters of any kind the string can take. 0 within a character, and outside strings.
  std::uint32_t free_characters() const {
    if ((place != Place::in_key && place != Place::in_string) || !scalar.character.between_characters()) return 0;
    return scalar.free_length - std::min(scalar.length, scalar.free_length);
  }
};

/// Reads JSON byte by byte, and refuses the first byte after which the text cannot become an instance of the grammar.
///
/// The text alone decides where values start and end, so all alternatives share one stack. Each level holds the set of
/// shapes that its value can still have, and a value that ends strikes out those of its container that did not ask for
/// it. So nested alternatives add up and do not multiply.
class Parser {
 public:
  /// How much the parser held at some time.
  struct Mark {
    std::uint32_t ids, containers;
  };

  explicit Parser(const Grammar& grammar) : grammar_(&grammar) {}

  /// Moves `at` past `byte`. After a refusal it is of no use, but cursors copied earlier are still good.
  bool advance(Cursor& at, char byte) {
    switch (at.place) {
      case Place::in_key:
      case Place::in_string:
        if (byte != '"' || !at.scalar.character.between_characters()) return continue_string(at.scalar, byte);
        return at.place == Place::in_key ? end_key(at) : end_string(at);
      case Place::in_number:
        if (is_part_of_number(byte)) return continue_number(at.scalar, byte);
        return (byte == ',' || byte == ']' || byte == '}' || is_whitespace(byte)) && end_number(at) &&
               advance(at, byte);
      case Place::in_letters:
        return byte == *at.scalar.letters++ && (*at.scalar.letters != 0 || end_value(at, at.scalar.shapes));
      case Place::at_end:
        return false;
      default:
        if (is_whitespace(byte)) return ++at.whitespace <= max_whitespace(at.nesting);
        at.whitespace = 0;
        return read_punctuation(at, byte);
    }
  }

  /// Whether the text up to `at` is an instance.
  bool complete(const Cursor& at) const {
    if (at.place != Place::in_number || at.nesting > 0) return at.place == Place::at_end;
    return std::ranges::any_of(ids_[at.scalar.shapes], [&](ShapeId id) { return has_number(shape(id), at.scalar); });
  }

  Mark mark() const { return {ids_.size(), static_cast<std::uint32_t>(containers_.size())}; }

  /// Gives up the cursors that have advanced since the mark.
  void rewind(Mark mark) {
    ids_.shrink(mark.ids);
    containers_.resize(mark.containers);
  }

  /// Gives up every cursor, and takes over one of another parser with only what it still needs.
  Cursor adopt(const Parser& other, Cursor at) {
    rewind({0, 0});
    const auto bring = [&](IdSet& set) { set = ids_.add(other.ids_[set]); };
    bring(at.scalar.shapes);
    bring(at.scalar.listed);
    containers_.resize(at.nesting);
    Container* container = &at.container;
    for (std::uint32_t level = at.nesting; level > 0; container = &containers_[--level]) {
      bring(container->shapes);
      bring(container->seen_keys);
      containers_[level - 1] = other.containers_[std::exchange(container->outer, level - 1)];
    }
    return at;
  }

 private:
  using Place = Cursor::Place;

  static bool is_whitespace(char byte) { return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r'; }

  static bool go(Cursor& at, Place place) {
    at.place = place;
    return true;
  }

  const Shape& shape(ShapeId id) const { return grammar_->shapes[id]; }

  /// Whether some value of the rule can stand here.
  bool fits(const Cursor& at, RuleId rule) const { return grammar_->rules[rule].nesting <= kMaxNesting - at.nesting; }

  bool read_punctuation(Cursor& at, char byte) {
    switch (at.place) {
      case Place::before_first_item:
        return byte == ']' ? close(at) : begin_value(at, byte);
      case Place::before_first_key:
        return byte == '}' ? close(at) : byte == '"' && begin_key(at);
      case Place::before_key:
        return byte == '"' && begin_key(at);
      case Place::before_colon:
        return byte == ':' && go(at, Place::before_value);
      case Place::after_value:
        if (byte != ',') return byte == (at.container.is_object ? '}' : ']') && close(at);
        return can_grow(at) && go(at, at.container.is_object ? Place::before_key : Place::before_value);
      default:
        return begin_value(at, byte);
    }
  }

  /// What one shape of a container asks of the value in it that is next, or under way.
  RuleId inner_rule(const Container& container, ShapeId id) const {
    return container.is_object ? shape(id).property(container.key) : shape(id).item(container.size);
  }

  IdSet inner_rules(const Cursor& at) {
    return ids_.gather([&] {
      if (at.nesting == 0) ids_.add(grammar_->root);
      ids_.for_each(at.container.shapes, [&](ShapeId id) { ids_.add(inner_rule(at.container, id)); });
    });
  }

  /// The shapes that a value of these kinds can have here.
  IdSet expected_shapes(const Cursor& at, Kinds kinds) {
    const IdSet rules = inner_rules(at);
    return ids_.gather([&] {
      ids_.for_each(rules, [&](RuleId rule) {
        for (const ShapeId id : grammar_->rules[rule].shapes) {
          if (shape(id).nesting(kinds) <= kMaxNesting - at.nesting) ids_.add(id);
        }
      });
    });
  }

  bool begin_value(Cursor& at, char byte) {
    switch (byte) {
      case '{':
        return open(at, kObject);
      case '[':
        return open(at, kArray);
      case '"':
        return begin_scalar(at, kString) && go(at, Place::in_string);
      case 't':
        return begin_letters(at, kTrue, "rue");
      case 'f':
        return begin_letters(at, kFalse, "alse");
      case 'n':
        return begin_letters(at, kNull, "ull");
      default:
        return (byte == '-' || is_digit(byte)) && begin_scalar(at, kNumber) && continue_number(at.scalar, byte) &&
               go(at, Place::in_number);
    }
  }

  /// Ends a value that has turned out to have these shapes.
  bool end_value(Cursor& at, IdSet shapes) {
    if (shapes.empty()) return false;
    at.scalar = {};
    if (at.nesting == 0) return go(at, Place::at_end);
    const IdSet rules = inner_rules(at);
    const IdSet satisfied = ids_.filter(rules, [&](RuleId rule) {
      return std::ranges::any_of(grammar_->rules[rule].shapes, [&](ShapeId id) { return ids_.contains(shapes, id); });
    });
    Container& container = at.container;
    const auto is_satisfied = [&](ShapeId id) { return ids_.contains(satisfied, inner_rule(container, id)); };
    if (satisfied.size < rules.size) container.shapes = ids_.filter(container.shapes, is_satisfied);
    ++container.size;
    return go(at, Place::after_value);
  }

  bool open(Cursor& at, Kinds kind) {
    const IdSet shapes = expected_shapes(at, kind);
    if (shapes.empty()) return false;
    containers_.push_back(at.container);
    at.container = {.is_object = kind == kObject, .outer = mark().containers - 1, .shapes = shapes};
    ++at.nesting;
    return go(at, kind == kObject ? Place::before_first_key : Place::before_first_item);
  }

  bool close(Cursor& at) {
    const Container closed = std::exchange(at.container, containers_[at.container.outer]);
    --at.nesting;
    return end_value(at, ids_.filter(closed.shapes, [&](ShapeId id) {
      if (!closed.is_object) return shape(id).item_count.holds(closed.size);
      return std::ranges::includes(ids_[closed.seen_keys], shape(id).required);
    }));
  }

  bool can_add(const Cursor& at, const Property& property) const {
    return fits(at, property.rule) && !ids_.contains(at.container.seen_keys, property.key);
  }

  bool can_grow(const Cursor& at) const {
    return std::ranges::any_of(ids_[at.container.shapes], [&](ShapeId id) {
      if (!at.container.is_object) return fits(at, shape(id).item(at.container.size));
      return fits(at, shape(id).other_properties) ||
             std::ranges::any_of(shape(id).properties, [&](const Property& next) { return can_add(at, next); });
    });
  }

  bool begin_key(Cursor& at) {
    at.scalar = {.prefix = grammar_->words.all()};
    const auto takes_any_key = [&](ShapeId id) { return fits(at, shape(id).other_properties); };
    if (std::ranges::any_of(ids_[at.container.shapes], takes_any_key)) {
      at.scalar.free_length = kUnbounded;
      return go(at, Place::in_key);
    }
    at.scalar.listed = ids_.gather([&] {
      ids_.for_each(at.container.shapes, [&](ShapeId id) {
        for (const Property& property : shape(id).properties) {
          if (can_add(at, property)) ids_.add(property.key);
        }
      });
    });
    return !at.scalar.listed.empty() && go(at, Place::in_key);
  }

  bool end_key(Cursor& at) {
    Container& object = at.container;
    const WordId key = object.key = grammar_->words.whole(at.scalar.prefix);
    if (ids_.contains(object.seen_keys, key)) return false;
    object.shapes = ids_.filter(object.shapes, [&](ShapeId id) { return fits(at, shape(id).property(key)); });
    if (std::ranges::any_of(ids_[object.shapes], [&](ShapeId id) { return shape(id).declared(key) != nullptr; })) {
      object.seen_keys = ids_.with(object.seen_keys, key);
    }
    return !object.shapes.empty() && go(at, Place::before_colon);
  }

  bool begin_letters(Cursor& at, Kinds kind, const char* rest) {
    at.scalar = {.shapes = expected_shapes(at, kind), .letters = rest};
    return !at.scalar.shapes.empty() && go(at, Place::in_letters);
  }

  /// Begins a string or a number.
  bool begin_scalar(Cursor& at, Kinds kinds) {
    Scalar& scalar = at.scalar = {.shapes = expected_shapes(at, kinds)};
    scalar.listed = ids_.gather([&] {
      ids_.for_each(scalar.shapes, [&](ShapeId id) {
        const Shape& expected = shape(id);
        if (!expected.constants) {
          scalar.free_length = std::max(scalar.free_length, expected.length.most);
          scalar.free_kinds |= expected.kinds;
        } else if (kinds == kString) {
          ids_.add(expected.constants->strings);
        } else {
          ids_.add(expected.constants->integers);
          ids_.add(expected.constants->fractions);
        }
      });
    });
    if (!scalar.listed.empty()) scalar.prefix = grammar_->words.all();
    return !scalar.shapes.empty();
  }

  /// Whether an escape may stand for a character of a listed word that is not plain ASCII. Where a model's own word is
  /// masked, a backslash is often its next best, and it would go on to spell the whole of ours in escapes.
  bool escapes_with_cause(const Scalar& string, const CharReader::Outcome& next) const {
    const auto listed = [&](CodeRange codes) {
      return grammar_->words.narrow(string.prefix, codes).starts_any(ids_[string.listed]);
    };
    constexpr std::array<CodeRange, 4> kNotPlain{{{0, 0x1F}, {'"', '"'}, {'\\', '\\'}, {0x7F, 0x10FFFF}}};
    return listed(next.paired) ||
           std::ranges::any_of(kNotPlain, [&](CodeRange codes) { return listed(overlap(codes, next.codes)); });
  }

  bool continue_string(Scalar& string, char byte) const {
    const bool escaped = byte == '\\' || string.character.in_escape();
    const CharReader::Outcome next = string.character.push(byte);
    if (next.invalid()) return false;
    const bool is_free = string.length < string.free_length;
    if (!is_free && escaped && !escapes_with_cause(string, next)) return false;
    if (string.character.between_characters()) {
      ++string.length;
      string.prefix = grammar_->words.narrow(string.prefix, next.codes);
      return is_free || string.prefix.starts_any(ids_[string.listed]);
    }
    return is_free || grammar_->words.narrow(string.prefix, next.codes).starts_any(ids_[string.listed]) ||
           grammar_->words.narrow(string.prefix, next.paired).starts_any(ids_[string.listed]);
  }

  bool end_string(Cursor& at) {
    const WordId word = grammar_->words.whole(at.scalar.prefix);
    return end_value(at, ids_.filter(at.scalar.shapes, [&](ShapeId id) {
      const Shape& expected = shape(id);
      return expected.constants ? std::ranges::binary_search(expected.constants->strings, word)
                                : expected.length.holds(at.scalar.length);
    }));
  }

  bool starts_number_of(Kinds kinds, const NumberReader& number) const {
    return (kinds & kFraction) != 0 ||
           ((kinds & kInteger) != 0 && number.starts_integer(grammar_->integers_take_point));
  }

  bool continue_number(Scalar& scalar, char byte) const {
    if (!scalar.number.push(byte)) return false;
    const char32_t code = static_cast<unsigned char>(byte);
    scalar.prefix = grammar_->words.narrow(scalar.prefix, {code, code});
    return starts_number_of(scalar.free_kinds, scalar.number) || scalar.prefix.starts_any(ids_[scalar.listed]);
  }

  bool has_number(const Shape& expected, const Scalar& scalar) const {
    if (!expected.constants) return scalar.number.complete() && starts_number_of(expected.kinds, scalar.number);
    const WordId word = grammar_->words.whole(scalar.prefix);
    return std::ranges::binary_search(expected.constants->integers, word) ||
           std::ranges::binary_search(expected.constants->fractions, word);
  }

  bool end_number(Cursor& at) {
    return end_value(at, ids_.filter(at.scalar.shapes, [&](ShapeId id) { return has_number(shape(id), at.scalar); }));
  }

  const Grammar* grammar_;
  IdPool ids_;
  std::vector<Container> containers_;
};

}  // namespace lamina::detail::json
