#pragma once

#include <cstdlib>
#include <string_view>

#include <lamina/text/detail/jinja/json_reader.hpp>
#include <lamina/text/detail/jinja/template.hpp>

namespace lamina::test {

/// The input is a template, and after a zero byte the JSON object of its variables.
inline void fuzz_chat_template(std::string_view input) {
  namespace jinja = text::detail::jinja;
  const std::size_t cut = input.find('\0');
  const jinja::Template parsed(input.substr(0, cut), "input");
  jinja::Budget budget(100'000);  // Few steps, so that an endless template costs little.
  const jinja::Value request = jinja::JsonReader::read(budget, cut == input.npos ? "{}" : input.substr(cut + 1));
  jinja::Scope variables;
  for (const auto& [name, value] : request.dict().members) variables.set(name.view(), value);
  const jinja::Text output = parsed.render(variables, budget);
  // The tokenizer relies on valid UTF-8.
  for (std::string_view rest = output.view(); !rest.empty(); rest.remove_prefix(detail::first_char(rest).size)) {
    if (detail::first_char(rest).kind != detail::Utf8Char::Kind::whole) std::abort();
  }
}

}  // namespace lamina::test
