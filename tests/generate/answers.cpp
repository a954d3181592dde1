#include <cmath>
#include <map>
#include <set>
#include <stdexcept>

#include <lamina/backends/reference.hpp>

#include "backend_cases.hpp"
#include "scripted.hpp"

namespace lamina::test::answers {

struct Rig {
  Llama<Cpu> model = tiny_llama();
  Context<Cpu> ctx{{Precision::exact, 1}};
  State<Cpu> state = model.make_state(ctx, {.step_rows = 8});
  Ids prompt{1, 2, 3};

  Generation run(const GenerateOptions& options, const PieceCallback& on_piece = {}) {
    state.reset();
    return generate(ctx, model, state, prompt, options, on_piece);
  }

  /// The logits that follow the prompt and `more`.
  std::vector<float> logits(std::span<const TokenId> more) const {
    Ids ids = prompt;
    ids.insert(ids.end(), more.begin(), more.end());
    const std::vector<float> all = all_logits(model, ids);
    return {all.end() - 50, all.end()};
  }
};

TEST_CASE("a stop string may span tokens, and no part of it is passed on") {
  Rig rig;
  // Token 5 is the first bytes of the character that 6 completes.
  const Words words{{"a", "<", "/s", ">b", "c<", "", "é", "</"}, "!"};
  struct Case {
    Ids script;
    std::vector<std::string> stops;
    std::string text;
    Ids shown;
    StopReason reason;
  };
  for (const Case& one : std::vector<Case>{
           {{0, 1, 2, 3}, {"</s>"}, "a", {0}, StopReason::stop_string},
           {{0, 4, 2, 3}, {"</s>"}, "ac", {0}, StopReason::stop_string},
           {{1, 2, 0, 1, 1, 2, 3}, {"</s>"}, "</sa<", {1, 2, 0, 1}, StopReason::stop_string},
           {{0, 1, 2, 3}, {"b", "s>"}, "a</", {0, 1}, StopReason::stop_string},
           {{0, 5, 6}, {"é"}, "a", {0}, StopReason::stop_string},
           {{0, 7}, {"</!"}, "a", {0}, StopReason::stop_string},
           {{0, 1, 2}, {"</s>"}, "a</s!", {0, 1, 2}, StopReason::max_tokens},
           {{0, 1, 9}, {"</s>"}, "a<!", {0, 1}, StopReason::stop_id},
       }) {
    CAPTURE(one.text);
    std::string text;
    Ids shown;
    const GenerateOptions options{.max_tokens = std::ssize(one.script),
                                  .stop_ids = {9},
                                  .decoder = words,
                                  .stop_strings = one.stops,
                                  .on_logits = saying(one.script, 3)};
    const Generation result = rig.run(options, [&](const Piece& piece) {
      text += piece.text;
      shown.insert(shown.end(), piece.tokens.begin(), piece.tokens.end());
    });
    CHECK(text == one.text);
    CHECK(result.text == one.text);
    CHECK(shown == one.shown);
    CHECK(result.reason == one.reason);
    shown.clear();
    generate(rig.ctx, rig.model, rig.state = rig.model.make_state(rig.ctx), rig.prompt, options,
             [&](auto id) { return shown.push_back(id), true; });
    CHECK(shown == one.shown);
  }
}

TEST_CASE("scores are the log-softmax of the model's own logits") {
  Rig rig;
  const Generation result = rig.run({.sampling = {.temperature = 3.0F, .repetition_penalty = 2.0F},
                                     .max_tokens = 6,
                                     .logit_bias = {{7, 2.0F}},
                                     .top_scores = 4});
  REQUIRE(result.scores.size() == 6);
  for (Index at = 0; at < 6; ++at) {
    const std::vector<float> logits = rig.logits(std::span(result.tokens).first(at));
    double sum = 0.0;
    for (const float logit : logits) sum += std::exp(double{logit});
    std::vector<float> sorted = logits;
    std::ranges::sort(sorted, std::greater());
    const auto& [chosen, top] = result.scores[at];
    CHECK(chosen.id == result.tokens[at]);
    CHECK(std::abs(chosen.log_probability - (logits[chosen.id] - std::log(sum))) < 1e-4);
    REQUIRE(top.size() == 4);
    for (Index rank = 0; rank < 4; ++rank) {
      CHECK(logits[top[rank].id] == sorted[rank]);
      CHECK(std::abs(top[rank].log_probability - (sorted[rank] - std::log(sum))) < 1e-4);
    }
  }
  CHECK(rig.run({.max_tokens = 1, .top_scores = 999}).scores.at(0).top.size() == 50);
  CHECK(rig.run({.max_tokens = 1, .top_scores = 0}).scores.at(0).top.empty());
}

TEST_CASE("the hook sees the logits after the bias and the penalties, which count the answer alone") {
  Rig rig;
  const Ids script{2, 7, 7, 8};
  int calls = 0;
  const auto check = [&](std::span<float> logits, std::span<const TokenId> text) {
    const auto answer = text.subspan(3);
    std::vector<float> expected = rig.logits(answer);
    expected[5] += 1.5F;
    for (const TokenId id : answer) expected[id] -= 0.25F;
    for (const TokenId id : std::set(answer.begin(), answer.end())) expected[id] -= 2.0F;
    CHECK(max_difference(logits, expected) < 1e-4);
    logits[script[calls++]] = 1e9F;
  };
  const GenerateOptions options{.max_tokens = 4,
                                .logit_bias = {{5, 1.5F}},
                                .presence_penalty = 2.0F,
                                .frequency_penalty = 0.25F,
                                .on_logits = check};
  CHECK(rig.run(options).tokens == script);
}

TEST_CASE("wrong options are refused by name") {
  Rig rig;
  const auto refuses = [&](const GenerateOptions& options, std::initializer_list<std::string_view> words) {
    check_error<InputError>([&] { rig.run(options); }, words);
  };
  refuses({.stop_strings = {"a"}}, {"decoder"});
  refuses({.decoder = Words{}, .stop_strings = {""}}, {"stop string", "empty"});
  refuses({.decoder = Words{}, .stop_strings = {"\xC3"}}, {"stop string", "UTF-8"});
  refuses({.logit_bias = {{50, 1.0F}}}, {"logit_bias", "50"});
  refuses({.logit_bias = {{1, NAN}}}, {"logit bias", "nan"});
  refuses({.presence_penalty = INFINITY}, {"presence_penalty"});
  refuses({.top_scores = -1}, {"top_scores"});
  refuses({.max_draft = -1}, {"max_draft"});
  refuses({.on_logits = [](std::span<float> logits, auto) { std::ranges::fill(logits, -INFINITY); }},
          {"no token is left"});
}

TEST_CASE("NaN that arises after the prompt is an error") {
  TensorMap weights = export_weights<Llama<Cpu>>(random_weights(), LlamaConfig::from(tiny_config()));
  Rig rig;
  constexpr TokenId first = 10;
  std::vector<float> table = weights.at("model.embed_tokens.weight").floats();
  table[first * Index{64}] = NAN;
  weights["model.embed_tokens.weight"] = StoredTensor({50, 64}, table);
  rig.model = load<Llama<Cpu>>(WeightSource{.tensors = weights}, LlamaConfig::from(tiny_config()));
  GenerateOptions options{.max_tokens = 1};
  for (TokenId id = 0; id < 50; ++id) {
    if (id != first) options.bans.begin_suppress_tokens.push_back(id);
  }
  CHECK(rig.run(options).tokens == Ids{first});
  options.max_tokens = 2;
  check_error<InputError>([&] { rig.run(options); }, {"NaN"});
  options.top_scores = 1;
  check_error<InputError>([&] { rig.run(options); }, {"NaN"});
}

TEST_CASE("JSON ends by itself, and a stop id waits until the value is whole") {
  Rig rig;
  const Words words{{"[", "]", "1", ",", "true", "x"}};
  const TokenBytes bytes(words.pieces);
  const auto run = [&](const char* schema, std::uint64_t seed) {
    return rig.run({.sampling = {.temperature = 9.0F, .seed = seed},
                    .stop_ids = {9},
                    .decoder = words,
                    .logit_bias = {{9, 1000.0F}},
                    .json = JsonMatcher(JsonSchema(schema), bytes)});
  };
  std::set<std::string> texts;
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const Generation list = run(R"({"type": "array", "items": {"type": "boolean"}, "maxItems": 2})", seed);
    CHECK(list.reason == StopReason::json_end);
    texts.insert(list.text);
  }
  CHECK(texts == std::set<std::string>{"[]", "[true]", "[true,true]"});
  const Generation number = run(R"({"type": "integer"})", 0);
  CHECK(number.text == "1");
  CHECK(number.reason == StopReason::stop_id);
}

TEST_CASE("an answer can be continued after any end, by what is unfed or by feed_last") {
  Rig rig;
  rig.prompt = random_ids(20);
  const Ids whole = rig.run({.sampling = {.repetition_penalty = 1000.0F}, .max_tokens = 6}).tokens;
  int steps = 0;
  const std::vector<std::pair<GenerateOptions, Index>> ends{
      {{.max_tokens = 0}, 0},
      {{.max_tokens = 3}, 3},
      {{.stop_ids = {whole[3]}}, 4},
      {{.stop_ids = {whole[3]}, .drafter = flawed_oracle(rig.prompt, whole, 99)}, 4},
      {{.cancelled = [&] { return ++steps > 1; }}, 0},
  };
  for (auto [options, chosen] : ends) {
    for (const bool feed_last : {false, true}) {
      steps = 0;
      options.sampling.repetition_penalty = 1000.0F;
      options.feed_last = feed_last;
      Ids next = rig.run(options).unfed;
      if (options.cancelled) CHECK(rig.state.position() == 8);
      CHECK(next.empty() == (feed_last && !options.cancelled));
      next.push_back(7);
      Ids expected(whole.begin(), whole.begin() + chosen);
      expected.push_back(7);
      CHECK(max_difference(logits_after(rig.ctx, rig.model, rig.state, next), rig.logits(expected)) < 1e-4);
    }
  }
  const auto [tokens, reason] = rig.run({.max_tokens = 2});
  CHECK(tokens.size() == 2);
  CHECK(reason == StopReason::max_tokens);
}

TEST_CASE("bans that leave JSON no token are an error, and no stop") {
  Rig rig;
  rig.prompt = {20};
  const TokenBytes bytes({"", "[", "]", "1", ","});
  const GenerateOptions options{.stop_ids = {0},
                                .bans = {.no_repeat_ngram_size = 2},
                                .json = JsonMatcher(JsonSchema(R"({"const": [1, 1, 1]})"), bytes)};
  check_error<InputError>([&] { rig.run(options); }, {"no token is left", "bans"});
}

TEST_CASE("the bans of a generator's next answer see the token that feed_last fed") {
  Rig rig;
  Generator generator(rig.ctx, rig.model, rig.state);
  GenerateOptions options{
      .max_tokens = 1, .bans = {.no_repeat_ngram_size = 1}, .logit_bias = {{7, 99.0F}}, .feed_last = true};
  CHECK(generate(generator, Ids{1}, options).tokens == Ids{7});
  CHECK(generate(generator, Ids{2}, options).tokens != Ids{7});
}

TEST_CASE("a drafting model takes a long prompt one step a call") {
  Rig rig;
  const ModelDrafter drafter(rig.ctx, rig.model, {.step_rows = 8});
  for (const std::size_t guesses : {0, 0, 3}) CHECK(drafter(random_ids(20), 3).size() == guesses);
}

TEST_CASE("speculation changes no token") {
  check_speculation<Cpu>(60);
  check_speculation<Reference>(20);
}

TEST_CASE("speculation stops where plain decoding does, and leaves no draft in the state") {
  Rig rig;
  rig.state = rig.model.make_state(rig.ctx, {.capacity = 20});
  const Generation plain = rig.run({});
  GenerateOptions options{.drafter = flawed_oracle(rig.prompt, plain.tokens, 99)};
  const Generation drafted = rig.run(options);
  CHECK(drafted.tokens == plain.tokens);
  CHECK(drafted.reason == StopReason::context_full);
  int pieces = 0;
  CHECK_THROWS_AS(rig.run(options, [&](const Piece&) { return ++pieces < 3 ? true : throw std::logic_error("no"); }),
                  std::logic_error);
  CHECK(rig.state.position() == 5);
  options.drafter = [](auto, Index) { return Ids{-1, 50, 3}; };
  CHECK(rig.run(options).tokens == plain.tokens);
}

TEST_CASE("drafts that fail become rare") {
  Rig rig;
  const Ids plain = rig.run({.max_tokens = 300}).tokens;
  const Generation result = rig.run({.max_tokens = 300, .drafter = flawed_oracle(rig.prompt, plain, 1)});
  CHECK(result.tokens == plain);
  CHECK(result.drafted_tokens > 3);
  CHECK(static_cast<float>(result.drafted_tokens) * GenerateOptions().draft_cost < 0.05F * 300);
}

TEST_CASE("n-grams draft what followed the longest match, and go round a loop") {
  CHECK(draft_from_ngrams(Ids{1, 2, 3, 4, 9, 1, 2}, 8).empty());
  CHECK(draft_from_ngrams(Ids{1, 2, 3, 4, 5, 6, 7, 8, 2, 3, 4, 9, 1, 2, 3, 4}, 2) == Ids{5, 6});
  CHECK(draft_from_ngrams(Ids{1, 2, 1, 2, 1, 2, 1, 2}, 5) == Ids{1, 2, 1, 2, 1});
  CHECK(draft_from_ngrams(Ids{}, 5).empty());
}

TEST_CASE("sampling keeps its distribution under speculation") {
  Rig rig;
  const auto chances = [&](const Ids& before) {
    const std::vector<float> logits = rig.logits(before);
    const double one = 1.0 / (1.0 + std::exp(double{logits[0]} - logits[1]));
    return std::array{1.0 - one, one};
  };
  GenerateOptions options{.sampling = {.temperature = 1.0F}, .max_tokens = 4};
  for (TokenId id = 2; id < 50; ++id) options.bans.suppress_tokens.push_back(id);
  options.drafter = [](auto, Index most) { return Ids(most, 1); };
  constexpr int kDraws = 4000;
  std::map<Ids, int> counts;
  Index accepted = 0;
  for (; options.sampling.seed < kDraws; ++options.sampling.seed) {
    const Generation result = rig.run(options);
    ++counts[result.tokens];
    accepted += result.accepted_tokens;
  }
  CHECK(accepted > kDraws / 10);
  double chi_squared = 0.0;
  for (int bits = 0; bits < 16; ++bits) {
    Ids answer;
    double expected = kDraws;
    for (int at = 0; at < 4; answer.push_back(bits >> at++ & 1)) expected *= chances(answer)[bits >> at & 1];
    chi_squared += std::pow(counts[answer] - expected, 2) / expected;
  }
  CHECK(chi_squared < 37.7);  // Fifteen degrees of freedom, at 0.1%.
}

}  // namespace lamina::test::answers
