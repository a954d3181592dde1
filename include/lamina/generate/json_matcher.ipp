#pragma once

#include <algorithm>
#include <string_view>
#include <utility>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/generate/detail/json/parser.hpp>
#include <lamina/generate/detail/json/token_finder.hpp>
#include <lamina/generate/detail/json/token_index.hpp>
#include <lamina/generate/json_matcher.hpp>

namespace lamina {

struct JsonMatcher::State {
  std::shared_ptr<const detail::json::Grammar> grammar;
  std::shared_ptr<const detail::json::TokenIndex> index;
  detail::json::Parser parser{*grammar};
  detail::json::Parser spare{*grammar};  // A token is read here, so that one that is refused changes nothing.
  detail::json::Cursor cursor = {};
  detail::json::TokenFinder finder = {};

  /// Has `reader` take over the text so far and read a token, after which it stands `at`.
  bool read(TokenId id, detail::json::Parser& reader, detail::json::Cursor& at) const {
    const std::string_view bytes = index->bytes(id);
    at = reader.adopt(parser, cursor);
    return !bytes.empty() && std::ranges::all_of(bytes, [&](char byte) { return reader.advance(at, byte); });
  }
};

LAMINA_BODY JsonMatcher::JsonMatcher(const JsonSchema& schema, const TokenBytes& tokens)
    : state_(std::make_unique<State>(State{schema.grammar_, tokens.index_})) {}

LAMINA_BODY JsonMatcher::JsonMatcher(const JsonMatcher& other) : state_(std::make_unique<State>(*other.state_)) {}

LAMINA_BODY JsonMatcher::JsonMatcher(JsonMatcher&& other) noexcept = default;

LAMINA_BODY JsonMatcher& JsonMatcher::operator=(const JsonMatcher& other) { return *this = JsonMatcher(other); }

LAMINA_BODY JsonMatcher& JsonMatcher::operator=(JsonMatcher&& other) noexcept = default;

LAMINA_BODY JsonMatcher::~JsonMatcher() = default;

LAMINA_BODY void JsonMatcher::mask(std::span<float> logits) {
  const detail::json::TokenSet& allowed = state_->finder.find(*state_->index, state_->parser, state_->cursor);
  if (allowed.empty() && !complete()) {
    throw InputError("no token can continue the JSON; the vocabulary needs a token for each single byte");
  }
  allowed.mask(logits);
}

LAMINA_BODY bool JsonMatcher::allows(TokenId id) const {
  detail::json::Parser reader(*state_->grammar);
  detail::json::Cursor at;
  return state_->read(id, reader, at);
}

LAMINA_BODY void JsonMatcher::accept(TokenId id) {
  detail::json::Cursor at;
  if (!state_->read(id, state_->spare, at)) throw InputError("the token ", id, " cannot come next in the JSON");
  std::swap(state_->parser, state_->spare);
  state_->cursor = at;
}

LAMINA_BODY bool JsonMatcher::complete() const { return state_->parser.complete(state_->cursor); }

LAMINA_BODY bool JsonMatcher::finished() const {
  if (!complete()) return false;
  if (state_->cursor.place == detail::json::Cursor::Place::at_end) return true;
  detail::json::Parser parser = state_->parser;
  return detail::json::TokenFinder().find(*state_->index, parser, state_->cursor).empty();
}

}  // namespace lamina
