#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include <lamina/core/types.hpp>

namespace lamina {

/// Turns an answer's ids into text as they come. It holds a text::StreamDecoder, or anything else with its two members.
/// A copy goes on by itself.
class TokenDecoder {
 public:
  TokenDecoder() = default;

  template <class Decoder>
    requires(!std::same_as<Decoder, TokenDecoder>) && requires(Decoder decoder, TokenId id) {
      { decoder.push(id) } -> std::convertible_to<std::string>;
      { decoder.finish() } -> std::convertible_to<std::string>;
    }
  TokenDecoder(Decoder decoder)
      : step_([held = std::move(decoder)](std::optional<TokenId> id) mutable {
          return id ? std::string(held.push(*id)) : std::string(held.finish());
        }) {}

  /// Whether it holds a decoder. If not, all text is empty.
  explicit operator bool() const { return static_cast<bool>(step_); }

  /// The text that `id` completes.
  std::string push(TokenId id) { return step_ ? step_(id) : std::string(); }

  /// What is left at the end of the text.
  std::string finish() { return step_ ? step_(std::nullopt) : std::string(); }

 private:
  std::function<std::string(std::optional<TokenId>)> step_;
};

}  // namespace lamina
