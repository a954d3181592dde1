#pragma once

#include <memory>
#include <span>

#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>
#include <lamina/generate/json_schema.hpp>
#include <lamina/generate/token_bytes.hpp>

namespace lamina {

/// Follows one answer token by token, and keeps it to JSON that satisfies a schema. A copy carries on by itself, on any
/// thread.
class JsonMatcher {
 public:
  /// Starts before the first token. Neither argument need outlive the matcher.
  JsonMatcher(const JsonSchema& schema, const TokenBytes& tokens);
  JsonMatcher(const JsonMatcher& other);
  JsonMatcher(JsonMatcher&& other) noexcept;
  JsonMatcher& operator=(const JsonMatcher& other);
  JsonMatcher& operator=(JsonMatcher&& other) noexcept;
  ~JsonMatcher();

  /// Sets to -infinity the logit of each id that cannot come next, which includes ids that have no bytes or lie past
  /// the table. Throws an InputError if the text is not complete and no token can continue it, which happens only if
  /// some byte has no token of its own.
  void mask(std::span<float> logits);

  /// Whether `id` can come next.
  bool allows(TokenId id) const;

  /// Adds a token to the text. One that is not allowed is an InputError, and changes nothing.
  void accept(TokenId id);

  /// Whether the text so far is a valid instance.
  bool complete() const;

  /// Whether the text is complete and no token may follow. Only a bare number can be complete and yet go on.
  bool finished() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/generate/json_matcher.ipp>
#endif
