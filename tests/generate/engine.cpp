#include <atomic>
#include <future>
#include <stdexcept>

#include <lamina/backends/reference.hpp>

#include "backend_cases.hpp"

namespace lamina::test::engines {

/// A model of a user's own type, which notes the rows of each step and refuses one id.
struct Watched {
  static constexpr TokenId kRefused = 50;

  Llama<Cpu> inner = tiny_llama(R"("vocab_size": 51)");
  mutable std::vector<std::vector<Index>> steps = {};

  Index vocab_size() const { return inner.vocab_size(); }
  State<Cpu> make_state(const Context<Cpu>& ctx, const StateOptions& options) const {
    return inner.make_state(ctx, options);
  }
  Tensor<Cpu> operator()(Context<Cpu>& ctx, View<Cpu, TokenId> ids, const Batch<Cpu>& batch, Outputs outputs) const {
    if (std::ranges::count(ids.span(), kRefused) != 0) throw std::domain_error("refused");
    std::vector<Index>& rows = steps.emplace_back();
    for (const auto& segment : batch.segments()) rows.push_back(segment.rows);
    return inner(ctx, ids, batch, outputs);
  }
};

GenerateOptions for_tokens(Index count) {
  return {.max_tokens = count, .bans = {.suppress_tokens = {Watched::kRefused}}};
}

/// Holds an engine's thread, so that what is submitted meanwhile arrives at one step.
class Gate {
 public:
  explicit Gate(Engine<Cpu>& engine) : request_(engine.submit(Ids{0}, {.cancelled = [this] { return hold(); }})) {
    reached_.get_future().wait();
  }

  void open() {
    opened_.set_value();
    request_.wait();
  }

 private:
  bool hold() {
    reached_.set_value();
    opened_.get_future().wait();
    return true;
  }

  std::promise<void> reached_;
  std::promise<void> opened_;
  Request request_;
};

struct Rig {
  Watched model;
  Context<Cpu> ctx{{Precision::exact, 1}};

  Ids alone(const Ids& prompt, Index count) const {
    Context<Cpu> own({Precision::exact, 1});
    auto state = model.inner.make_state(own);
    return generate(own, model.inner, state, prompt, for_tokens(count)).tokens;
  }
};

TEST_CASE("an engine gives each request the tokens that it gets alone") {
  check_engine<Cpu>({}, 24, 40);
  check_engine<Cpu>({.max_streams = 3, .prompt_rows = 5}, 12, 30);
  check_engine<Cpu>({.memory_bytes = 1500000}, 16, 250);
  check_engine<Reference>({}, 4, 10);
}

TEST_CASE("a long prompt enters in chunks beside the answers, and a short one passes it") {
  Rig rig;
  Engine engine(rig.ctx, rig.model, {.prompt_rows = 16}, {.step_rows = 32});
  Gate gate(engine);
  Request first = engine.submit(random_ids(200, 1), for_tokens(1));
  Request second = engine.submit(random_ids(4, 2), for_tokens(3));
  gate.open();
  CHECK(second.wait().tokens == rig.alone(random_ids(4, 2), 3));
  CHECK(first.wait().tokens == rig.alone(random_ids(200, 1), 1));
  CHECK(rig.model.steps == std::vector<std::vector<Index>>{{28, 4}, {16, 1}, {16, 1}, {32}, {32}, {32}, {32}, {12}});
}

TEST_CASE("a prefix is computed once, by requests that come together and by later turns") {
  Rig rig;
  Engine engine(rig.ctx, rig.model, {}, {.step_rows = 32});
  std::vector<Ids> prompts(3, random_ids(100));
  std::vector<Request> requests;
  Gate gate(engine);
  for (TokenId last = 0; Ids & prompt : prompts) {
    prompt.insert(prompt.end(), {last++, 7});
    requests.push_back(engine.submit(prompt, for_tokens(5)));
  }
  gate.open();
  for (Index at = 0; at < 3; ++at) {
    const Generation result = requests[at].wait();
    CHECK(result.tokens == rig.alone(prompts[at], 5));
    CHECK(result.reused_tokens == (at == 0 ? 0 : 96));
    prompts[at].insert(prompts[at].end(), result.tokens.begin(), result.tokens.end());
  }
  prompts[1].push_back(9);
  const Generation next_turn = engine.submit(prompts[1], for_tokens(5)).wait();
  CHECK(next_turn.reused_tokens == 106);
  CHECK(next_turn.tokens == rig.alone(prompts[1], 5));
}

TEST_CASE("a prefix serves only the same adapter at the same scale, and no window that has moved on") {
  const auto model = load<AutoLlama>(golden("llama-peft"));
  const auto adapter = load_adapter(model, golden("llama-peft") / "adapter");
  Context<Cpu> ctx({Precision::exact, 1});
  const Ids prompt = random_ids(30);
  {
    Engine engine(ctx, model);
    for (const Index reused : {0, 29}) {
      CHECK(engine.submit(prompt, {.max_tokens = 1}).wait().reused_tokens == reused);
      CHECK(engine.submit(prompt, {.max_tokens = 1}, adapter).wait().reused_tokens == reused);
      CHECK(engine.submit(prompt, {.max_tokens = 1}, adapter, 0.5F).wait().reused_tokens == reused);
    }
  }
  const auto windowed = load<Llama<Cpu>>(random_weights(), windowed_config());
  Engine engine(ctx, windowed, {}, {.step_rows = 8});
  const Ids first = engine.submit(prompt, {.max_tokens = 100}).wait().tokens;
  const Generation again = engine.submit(prompt, {.max_tokens = 100}).wait();
  CHECK(again.reused_tokens == 0);
  CHECK(again.tokens == first);
}

TEST_CASE("under a budget requests wait, and the youngest computes its state again") {
  Rig rig;
  constexpr Index kPerPosition = Index{2} * 2 * 2 * 32 * 4;
  Engine engine(rig.ctx, rig.model, {.memory_bytes = 1100 * kPerPosition}, {.capacity = 50000});
  CHECK(engine.capacity() == 1088);
  check_error<CapacityError>([&] { engine.submit(random_ids(1089)).wait(); }, {"1089", "1088", "memory_bytes"});
  Gate gate(engine);
  std::vector<Request> requests;
  requests.reserve(3);
  for (int seed = 0; seed < 3; ++seed) requests.push_back(engine.submit(random_ids(300, seed), for_tokens(400)));
  gate.open();
  for (int seed = 0; seed < 3; ++seed) CHECK(requests[seed].wait().tokens == rig.alone(random_ids(300, seed), 400));
  Index rows = 0;
  for (const std::vector<Index>& step : rig.model.steps) {
    CHECK(step.size() <= 2);
    for (const Index more : step) rows += more;
  }
  CHECK(rows > 3 * 699);
  CHECK(engine.submit(Ids{1}, for_tokens(9999)).wait().reason == StopReason::context_full);
}

TEST_CASE("a long request that has ended leaves its memory to many short ones") {
  Rig rig;
  Engine engine(rig.ctx, rig.model, {.memory_bytes = 4 << 20});
  engine.submit(random_ids(3000), for_tokens(1)).wait();
  Gate gate(engine);
  std::vector<Request> requests;
  requests.reserve(16);
  for (int count = 0; count < 16; ++count) requests.push_back(engine.submit(random_ids(9), for_tokens(20)));
  gate.open();
  for (Request& request : requests) CHECK(request.wait().reused_tokens == 8);
  CHECK(rig.model.steps.back().size() == 16);
}

TEST_CASE("nobody waits for the prefix of a prompt that is getting no rows") {
  Rig rig;
  Engine engine(rig.ctx, rig.model, {}, {.step_rows = 64});
  Gate gate(engine);
  const Request oldest = engine.submit(random_ids(900, 1), for_tokens(1));
  Request longer = engine.submit(random_ids(1000), for_tokens(1));
  const Request brief = engine.submit(random_ids(45), for_tokens(1));
  gate.open();
  longer.wait();
  CHECK(rig.model.steps[1] == std::vector<Index>{32, 32});
  CHECK(rig.model.steps[2] == std::vector<Index>{51, 13});
}

TEST_CASE("a budget keeps LongRoPE's factors, and dynamic RoPE's limit ends an answer") {
  Context<Cpu> ctx({Precision::exact, 1});
  const auto stretched = tiny_llama(kStretchedRope);
  auto state = stretched.make_state(ctx);
  const Ids alone = generate(ctx, stretched, state, random_ids(30), {{.temperature = 1.0F}, 35}).tokens;
  {
    Engine engine(ctx, stretched, {.memory_bytes = 64 << 10});
    const Generation result = engine.submit(random_ids(30), {{.temperature = 1.0F}}).wait();
    CHECK(result.tokens == alone);
    CHECK(result.reason == StopReason::context_full);
  }
  check_error<InputError>([&] { Engine(ctx, stretched, {.memory_bytes = 64 << 10}, {.preallocate = true}); },
                          {"LongRoPE"});
  const auto dynamic =
      tiny_llama(R"("max_position_embeddings": 20, "rope_scaling": {"rope_type": "dynamic", "factor": 2})");
  Engine engine(ctx, dynamic);
  CHECK(engine.submit(Ids{1}).wait().tokens.size() == 20);
}

TEST_CASE("a full queue and bad input are refused at once") {
  Rig rig;
  check_error<InputError>([&] { Engine(rig.ctx, rig.model, {.max_streams = 0}); }, {"max_streams"});
  check_error<InputError>([&] { Engine(rig.ctx, rig.model, {.memory_bytes = 100}); }, {"memory_bytes", "100"});
  Engine engine(rig.ctx, rig.model, {.max_streams = 1, .max_requests = 2});
  check_error<InputError>([&] { engine.submit(Ids{}).wait(); }, {"empty"});
  check_error<InputError>([&] { engine.submit(Ids{51}).wait(); }, {"51"});
  check_error<InputError>([&] { engine.submit(Ids{1}, {{.top_p = 2.0F}}).wait(); }, {"top_p"});
  check_error<InputError>([&] { engine.submit(Ids{1}, {}, nullptr, NAN).wait(); }, {"scale"});
  Gate gate(engine);
  Request waiting = engine.submit(Ids{1}, for_tokens(2));
  check_error<QueueFull>([&] { engine.submit(Ids{1}).wait(); }, {"2 requests"});
  CHECK(!waiting.wait_for(std::chrono::milliseconds(1)));
  CHECK(engine.load().waiting == 2);
  gate.open();
  CHECK(waiting.wait().tokens.size() == 2);
  CHECK(engine.submit(Ids{1}, for_tokens(0)).wait().tokens.empty());
}

TEST_CASE("a request that fails, or whose reader throws or stalls, harms no other") {
  Rig rig;
  Engine engine(rig.ctx, rig.model);
  GenerateOptions bad_hook = for_tokens(9);
  bad_hook.on_logits = [](auto, std::span<const TokenId> text) {
    return text.size() < 4 || (throw std::range_error("hook"), true);
  };
  Gate gate(engine);
  Request stalled = engine.submit(Ids{1}, for_tokens(30));
  Request refused = engine.submit(Ids{2, Watched::kRefused}, for_tokens(9));
  Request hooked = engine.submit(Ids{3}, bad_hook);
  Request thrown = engine.submit(Ids{4}, for_tokens(4000));
  Request healthy = engine.submit(Ids{5}, for_tokens(60));
  gate.open();
  CHECK_THROWS_AS(thrown.wait([](const Piece&) -> bool { throw std::logic_error("reader"); }), std::logic_error);
  const auto stall = [&](const Piece&) { CHECK(healthy.wait().tokens == rig.alone({5}, 60)); };
  CHECK(stalled.wait(stall).tokens == rig.alone({1}, 30));
  CHECK_THROWS_AS(refused.wait(), std::domain_error);
  CHECK_THROWS_AS(refused.wait(), std::domain_error);
  std::size_t before_fault = 0;
  CHECK_THROWS_AS(hooked.wait([&](const Piece& piece) { before_fault += piece.tokens.size(); }), std::range_error);
  CHECK(before_fault == 3);
}

TEST_CASE("a request is cancelled by its reader, by being dropped, or by the engine's end") {
  Rig rig;
  std::optional<Request> survivor;
  {
    Engine engine(rig.ctx, rig.model, {.max_streams = 1}, {.capacity = 1 << 24});
    const GenerateOptions endless = for_tokens(1 << 24);
    CHECK(engine.submit(Ids{1}, endless).wait([](const Piece&) { return false; }).reason == StopReason::cancelled);
    Request dropped = engine.submit(Ids{2}, endless);
    Request queued = engine.submit(Ids{3}, endless);
    queued.cancel();
    CHECK(queued.wait().tokens.empty());
    dropped = engine.submit(Ids{4}, for_tokens(3));
    CHECK(dropped.wait().tokens == rig.alone({4}, 3));
    survivor = engine.submit(Ids{5}, endless);
  }
  CHECK(survivor->wait().reason == StopReason::cancelled);
}

}  // namespace lamina::test::engines
