// Runs JsonMatcher for test_json_matcher.py. Reads {"schema", "tokens", "weights", "texts", "samples"}, where a token
// is a list of bytes and a text a list of ids. Writes {"error"}, or {"accepted", "samples"} with a verdict on each text
// and those random answers that came to an end. Fails if the matcher contradicts itself or meets a dead end.
#include <cmath>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <lamina/core/detail/random.hpp>
#include <lamina/generate/json_matcher.hpp>

namespace {

using namespace lamina;
using Json = nlohmann::json;
using Ids = std::vector<TokenId>;

constexpr std::size_t kLongestSample = 400;

/// The weights, with -infinity for the tokens that cannot come next.
std::vector<float> masked(JsonMatcher& matcher, const std::vector<float>& weights) {
  std::vector<float> logits = weights;
  matcher.mask(logits);
  bool any = false;
  for (TokenId id = 0; id < std::ssize(logits); ++id) {
    const bool allowed = matcher.allows(id);
    if (logits[id] != (allowed ? weights[id] : -INFINITY)) throw Error("mask and allows differ on the token ", id);
    any = any || allowed;
  }
  if (any == matcher.finished()) throw Error("mask and finished differ");
  return logits;
}

bool accepts(JsonMatcher matcher, const Ids& text, const std::vector<float>& weights) {
  std::vector<float> logits;
  for (const TokenId id : text) {
    matcher.mask(logits = weights);
    if (std::isinf(logits[id])) return false;
    matcher.accept(id);
  }
  return matcher.complete();
}

std::optional<Ids> sample(JsonMatcher matcher, const std::vector<float>& weights, detail::Random& random) {
  for (Ids text; text.size() < kLongestSample;) {
    const std::vector<float> logits = masked(matcher, weights);
    if (matcher.finished() || (matcher.complete() && random.uniform() < 0.3F)) return text;
    float total = 0;
    TokenId& chosen = text.emplace_back();
    for (TokenId id = 0; id < std::ssize(logits); ++id) {
      if (!std::isinf(logits[id]) && random.uniform() * (total += logits[id]) <= logits[id]) chosen = id;
    }
    matcher.accept(chosen);
  }
  return std::nullopt;
}

Json answer(const Json& request) {
  JsonSchema schema;
  try {
    schema = JsonSchema(request["schema"].get<std::string>());
  } catch (const InputError& error) {
    return {{"error", error.what()}};
  }
  std::vector<std::string> tokens;
  for (const std::vector<unsigned char> bytes : request["tokens"]) tokens.emplace_back(bytes.begin(), bytes.end());
  const JsonMatcher start(schema, TokenBytes(tokens));
  const std::vector<float> weights = request["weights"];
  Json reply = {{"accepted", Json::array()}, {"samples", Json::array()}};
  for (const Ids text : request["texts"]) reply["accepted"].push_back(accepts(start, text, weights));
  detail::Random random(tokens.size());
  for (int left = request["samples"]; left > 0; --left) {
    if (const std::optional<Ids> text = sample(start, weights, random)) reply["samples"].push_back(*text);
  }
  return reply;
}

}  // namespace

int main() try { std::cout << answer(Json::parse(std::cin)) << '\n'; } catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
