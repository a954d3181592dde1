// scripts/matrix also runs this under ThreadSanitizer.
#include <array>
#include <atomic>
#include <stdexcept>
#include <thread>

#include <malloc.h>

#include <lamina/generate/engine.hpp>
#include <lamina/generate/model_drafter.hpp>

#include "support/tiny_llama.hpp"

namespace lamina::test::engine_stress {

constexpr Index kLongest = 24;

struct Question {
  Ids prompt;
  GenerateOptions options;
  std::shared_ptr<const Adapter<Cpu>> adapter;
  Ids answer;
};

enum Outcome : std::uint8_t { whole, cancelled, refused, failed, wrong, outcomes };

Request submit_patiently(Engine<Cpu>& engine, const Ids& prompt, const GenerateOptions& options,
                         const Question& question) {
  while (true) {
    try {
      return engine.submit(prompt, options, question.adapter);
    } catch (const QueueFull&) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
}

/// Asks one question in one of the ways that clients do, and says what came of it.
Outcome ask(Engine<Cpu>& engine, const Question& question, const Drafter& drafter, Dice& dice) {
  Ids prompt = question.prompt;
  GenerateOptions options = question.options;
  const Index way = dice.between(0, 11);
  if (way == 0) prompt.push_back(-1);
  if (way == 1) options.sampling.temperature = -1.0F;
  if (way == 2) options.on_logits = [](auto, auto) { throw std::range_error("the hook"); };
  if (way == 3) options.drafter = drafter;
  if (way == 4) options.drafter = draft_from_ngrams;
  if (way == 5) options.top_scores = 3;
  try {
    Request request = submit_patiently(engine, prompt, options, question);
    if (way == 6) return cancelled;  // By being dropped.
    if (way == 7) request.cancel();
    Index patience = way == 8 || way == 9 ? dice.between(0, 3) : kLongest;
    const Generation result = request.wait([&](const Piece& /*piece*/) {
      if (patience == 0 && way == 9) throw std::range_error("the reader");
      return patience-- > 0;
    });
    if (result.reason != StopReason::cancelled) return result.tokens == question.answer ? whole : wrong;
    const bool agrees = std::ranges::mismatch(result.tokens, question.answer).in1 == result.tokens.end();
    return agrees && (way == 7 || way == 8) ? cancelled : wrong;
  } catch (const InputError&) {
    return way <= 1 ? refused : wrong;
  } catch (const std::range_error&) {
    return way == 2 || way == 9 ? failed : wrong;
  }
}

TEST_CASE("2000 requests with cancels, bad inputs and adapters are all answered, and leave memory flat") {
  const auto model = load<AutoLlama>(golden("llama-peft"));
  const auto adapter = load_adapter(model, golden("llama-peft") / "adapter");
  Context<Cpu> ctx({Precision::exact, 2});
  std::vector<Question> questions;
  for (Dice dice(0); questions.size() < 40;) {
    Question question{random_ids(dice.between(1, 120), dice.between(0, 3)),
                      {{.temperature = dice.one_of({0.0F, 1.0F}), .seed = questions.size()}, dice.between(1, kLongest)},
                      dice.coin() ? adapter : nullptr};
    auto state = model.make_state(ctx);
    state.attach(question.adapter);
    question.answer = generate(ctx, model, state, question.prompt, question.options).tokens;
    questions.push_back(std::move(question));
  }
  constexpr Index kBudget = 1200000;
  const Drafter drafter = ModelDrafter(ctx, model, {.capacity = 200});
  for (TokenId id = 0; id < 4; ++id) drafter(Ids{id}, 1);  // It has all its states from here on.
  Engine engine(ctx, model, {.max_streams = 6, .max_requests = 10, .memory_bytes = kBudget, .prompt_rows = 24});
  std::array<std::atomic<int>, outcomes> counts{};
  std::vector<Index>
      heap;  // After each wave, less the states. A sanitizer's heap reads as empty, and it finds leaks itself.
  for (int wave = 0; wave < 10; ++wave) {
    std::vector<std::thread> clients;
    clients.reserve(10);
    for (int client = 0; client < 10; ++client) {
      clients.emplace_back([&, dice = Dice(wave * 10 + client)]() mutable {
        for (int turn = 0; turn < 20; ++turn) ++counts[ask(engine, questions[dice.between(0, 39)], drafter, dice)];
      });
    }
    for (std::thread& client : clients) client.join();
    while (engine.load().running + engine.load().waiting > 0) std::this_thread::yield();
    CHECK(engine.load().bytes <= kBudget);
    ctx.trim();  // The pool is as large as the largest step so far, which is a matter of chance.
    const auto usage = ::mallinfo2();
    heap.push_back(std::max<Index>(0, static_cast<Index>(usage.uordblks + usage.hblkhd) - engine.load().bytes));
  }
  CHECK(counts[wrong] == 0);
  CHECK(counts[whole] > 700);
  CHECK(std::min({counts[cancelled].load(), counts[refused].load(), counts[failed].load()}) > 100);
  CHECK(counts[whole] + counts[cancelled] + counts[refused] + counts[failed] == 2000);
  // The least of three, as an ended request may not be freed yet. The bound is 100 bytes for each request in between.
  CHECK(std::min({heap[7], heap[8], heap[9]}) - std::min({heap[1], heap[2], heap[3]}) < 120000);
}

}  // namespace lamina::test::engine_stress
