// Prints what a JsonMatcher costs with a tokenizer's vocabulary: bench_json_matcher FOLDER
// Each answer starts from a new schema and matcher, and the caches are flushed before each token, as a model would.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include <lamina/generate/json_matcher.hpp>
#include <lamina/text/tokenizer.hpp>

namespace {

using namespace lamina;

struct Case {
  const char* name;
  std::string schema, answer;
};

class Stopwatch {
 public:
  /// The microseconds since the last lap.
  double lap() {
    const auto start = std::exchange(last_, Clock::now());
    return std::chrono::duration<double, std::micro>(last_ - start).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point last_ = Clock::now();
};

/// `count` numbered copies of some text, with commas between them.
std::string numbered(int count, const std::string& before, const std::string& after) {
  std::string list;
  for (int number = 0; number < count; ++number) {
    list.append(number > 0 ? ", " : "").append(before).append(std::to_string(number)).append(after);
  }
  return list;
}

std::vector<Case> cases() {
  const std::string person = R"({
  "name": "Zoë O'Neill",
  "age": 41,
  "role": "editor",
  "about": "She wrote \"The Long Field\" in 2019.\nIt sold well in 北京 and São Paulo, and is now in its third printing.",
  "scores": [9.5, -0.25, 1e-07],
  "reports": [{"name": "Li Wei", "age": 29, "role": "author", "about": null}]
})";
  const std::string person_schema = R"({"type": "object", "additionalProperties": false,
    "required": ["name", "age", "role"], "properties": {
      "name": {"type": "string", "maxLength": 20}, "age": {"type": "integer"}, "role": {"enum": ["author", "editor"]},
      "about": {"anyOf": [{"type": "string"}, {"type": "null"}]},
      "scores": {"type": "array", "items": {"type": "number"}}, "reports": {"type": "array", "items": {"$ref": "#"}}}})";
  const std::string tool = R"({"type": "object", "required": ["input", "name"], "additionalProperties": false,
    "properties": {"input": {"type": "string"}, "name": {"const": "tool_)";
  return {
      {"any value", "true", person},
      {"a record", person_schema, person},
      {"200 keys",
       R"({"additionalProperties": false, "properties": {)" + numbered(200, "\"key_", R"(": {"type": "string"})") +
           "}}",
       "{" + numbered(30, "\"key_", R"(": "some words")") + "}"},
      {"enum of 5,000", R"({"items": {"enum": [)" + numbered(5000, "\"city ", "\"") + "]}}",
       "[" + numbered(30, "\"city 1", "\"") + "]"},
      {"anyOf of 100", R"({"items": {"anyOf": [)" + numbered(100, tool, "\"}}}") + "]}}",
       "[" + numbered(10, R"({"input": "what is the weather like?", "name": "tool_)", "\"}") + "]"},
  };
}

void run(const Case& job, const text::Tokenizer& tokenizer, const TokenBytes& tokens) {
  constexpr int kAnswers = 3;
  std::vector<char> weights(std::size_t{64} << 20);
  std::vector<float> logits(static_cast<std::size_t>(tokenizer.size()));
  std::vector<double> times;
  double setup = 0;
  for (int answer = 0; answer < kAnswers; ++answer) {
    Stopwatch watch;
    JsonMatcher matcher(JsonSchema(job.schema), tokens);
    setup += watch.lap() / kAnswers;
    for (const TokenId id : tokenizer.encode(job.answer)) {
      for (std::size_t at = 0; at < weights.size(); at += 64) ++weights[at];
      std::ranges::fill(logits, static_cast<float>(weights[0]));
      watch.lap();
      matcher.mask(logits);
      matcher.accept(id);
      times.push_back(watch.lap());
      if (std::isinf(logits[static_cast<std::size_t>(id)])) throw Error(job.name, ": the token ", id, " was masked");
    }
    if (!matcher.finished()) throw Error(job.name, ": the answer is not finished");
  }
  std::ranges::sort(times);
  const double mean = std::reduce(times.begin(), times.end()) / static_cast<double>(times.size());
  std::printf("%-14s %8zu %10.0f %8.0f %10.0f %8.0f\n", job.name, times.size(), setup, mean, times[times.size() / 2],
              times[times.size() * 99 / 100]);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw InputError("expected one argument, the folder of a tokenizer");
  const text::Tokenizer tokenizer(argv[1]);
  Stopwatch watch;
  std::vector<std::string> bytes;
  for (TokenId id = 0; id < tokenizer.size(); ++id) bytes.push_back(tokenizer.bytes(id));
  const TokenBytes tokens(std::move(bytes));
  std::printf("TokenBytes of %d tokens: %.0f ms\n\n", static_cast<int>(tokenizer.size()), watch.lap() / 1000);
  std::printf("%-14s %8s %10s %8s %10s %8s\n", "schema", "tokens", "setup us", "mean us", "median us", "p99 us");
  for (const Case& job : cases()) run(job, tokenizer, tokens);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
