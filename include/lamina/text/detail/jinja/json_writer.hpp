#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>

#include <lamina/text/detail/jinja/call.hpp>
#include <lamina/text/detail/jinja/printing.hpp>
#include <lamina/text/detail/jinja/sequences.hpp>

namespace lamina::text::detail::jinja {

/// An indentation that is given as a string, or as a number of spaces.
inline Text indentation(const Value& width) {
  if (width.is(Kind::string)) return width.text();
  return Text(" ").repeated(static_cast<std::size_t>(std::max<Integer>(width.as_integer(), 0)));
}

/// transformers' `tojson` filter, which is Python's json.dumps.
class JsonWriter {
 public:
  static Value filter(Call& call) {
    JsonWriter writer(call);
    writer.write(call.self, 0);
    return call.budget.string(std::move(writer.out_));
  }

 private:
  explicit JsonWriter(const Call& call) : budget_(call.budget) {
    const auto [ascii, indent, separators, sort] = call.bind(0, "ensure_ascii", "indent", "separators", "sort_keys");
    ascii_ = ascii.truth();
    sort_ = sort.truth();
    if (indent.given()) {
      indent_ = indentation(indent);
      budget_.scan(indent_->size());
      comma_ = Text(",");
    }
    if (!separators.given()) return;
    const Values both = items_of(budget_, separators);
    separators.require(both.size() == 2, "two separators");
    comma_ = both[0].text();
    colon_ = both[1].text();
  }

  void write(const Value& value, std::size_t level) {
    budget_.spend(2);
    if (value.is(Kind::string)) return write_string(value.text());
    if (!value.is_sequence() && !value.is(Kind::dict)) {
      out_.append(spell(value));
      return;
    }
    const bool keyed = value.is(Kind::dict);
    Values items = keyed ? pairs_of(budget_, value) : value.items();
    if (keyed && sort_) items = sorted(budget_, items, false, [](const Value& pair) { return pair.items()[0]; });
    out_.append(keyed ? "{" : "[");
    for (const Value& item : items) {
      if (&item != items.data()) out_.append(comma_);
      start_line(level + 1);
      if (keyed) {
        const Value& key = item.items()[0];
        write_string(key.is(Kind::string) ? key.text() : Text(spell(key)));
        out_.append(colon_);
      }
      write(keyed ? item.items()[1] : item, level + 1);
    }
    if (!items.empty()) start_line(level);
    out_.append(keyed ? "}" : "]");
  }

  static std::string spell(const Value& value) {
    value.require(value.is_number() || value.is(Kind::none), "a value that JSON can hold");
    if (value.is(Kind::none)) return "null";
    if (value.is(Kind::boolean)) return concat(value.truth());
    if (value.is(Kind::integer)) return concat(value.whole);
    if (std::isfinite(value.fraction)) return spell_real(value.fraction);
    return std::isnan(value.fraction) ? "NaN" : value.fraction > 0 ? "Infinity" : "-Infinity";
  }

  void start_line(std::size_t level) {
    if (indent_) out_.append("\n").append(indent_->repeated(level));
  }

  void write_string(const Text& text) {
    budget_.spend(text.size() / 2);
    const Text inside = text.rewritten([&](std::string& piece, char32_t code, std::size_t /*at*/) {
      if (const std::size_t which = std::u32string_view(U"\"\\\n\r\t\b\f").find(code); which != kNowhere) {
        piece += {'\\', "\"\\nrtbf"[which]};
      } else if (code >= ' ' && (code <= '~' || !ascii_)) {
        append_char(piece, code);
      } else if (code < 0x10000) {
        append_escape(piece, 'u', code, 4);
      } else {
        append_escape(piece, 'u', 0xD800 + ((code - 0x10000) >> 10), 4);
        append_escape(piece, 'u', 0xDC00 + (code & 0x3FF), 4);
      }
    });
    out_.append("\"").append(inside).append("\"");
  }

  Budget& budget_;
  Text out_, comma_{", "}, colon_{": "};
  std::optional<Text> indent_;
  bool ascii_ = false, sort_ = false;
};

}  // namespace lamina::text::detail::jinja
