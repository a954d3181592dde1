#include "support/tiny_llama.hpp"

namespace lamina::test {
namespace {

constexpr const char* kWindowOfFive = R"("model_type": "mistral", "sliding_window": 5)";

}  // namespace

TEST_CASE("any size of step gives the same logits, also after a ring has wrapped") {
  const Ids ids = random_ids(150);
  for (const char* fields : {"", kWindowOfFive}) {
    const auto model = tiny_llama(fields);
    const std::vector<float> whole = all_logits(model, ids);
    for (const Index rows : {1, 7, 28, 64}) CHECK(max_difference(all_logits(model, ids, {150, rows}), whole) < 2e-5);
  }
}

TEST_CASE("embeddings give what their ids give, and only the logits asked for") {
  const auto model = tiny_llama();
  const Ids ids = random_ids(9);
  const std::vector<float> whole = all_logits(model, ids);
  Context<Cpu> ctx({Precision::exact});
  auto state = model.make_state(ctx, {9, 2});
  const Tensor<Cpu> rows = model.embed(ctx, ids);
  CHECK(model(ctx, rows.slice_rows(0, 4), state, Outputs::none).empty());
  CHECK(max_difference(model(ctx, rows.slice_rows(4, 5), state).span(), std::span(whole).last(50)) < 2e-5);
}

TEST_CASE("streams share a step") {
  const auto model = tiny_llama(kWindowOfFive);
  const Ids first = random_ids(12, 1);
  const Ids second = random_ids(4, 2);
  Context<Cpu> ctx({Precision::exact});
  auto a = model.make_state(ctx, {.capacity = 20});
  auto b = model.make_state(ctx, {.capacity = 300});
  model(ctx, std::span(first).first(11), a);
  Ids joined = second;
  joined.insert(joined.begin(), first.back());
  using Segments = std::vector<Segment<State<Cpu>>>;
  const Tensor<Cpu> logits = model(ctx, joined, Segments{{&a, 1}, {&b, 4}});
  REQUIRE(logits.rows() == 2);
  CHECK(max_difference(logits.row(0), std::span<const float>(all_logits(model, first)).last(50)) < 2e-5);
  CHECK(max_difference(logits.row(1), std::span<const float>(all_logits(model, second)).last(50)) < 2e-5);
  CHECK(b.position() == 4);
  check_error<InputError>([&] { model(ctx, Ids{1, 2}, Segments{{&a, 1}, {&a, 1}}); }, {"twice"});
  check_error<InputError>([&] { model(ctx, Ids{1, 2, 3}, Segments{{&a, 1}, {&b, 1}}); }, {"[3, 64]", "[2, 64]"});
}

TEST_CASE("a state can be copied, rewound and reset, and survives errors") {
  const auto model = tiny_llama();
  Context<Cpu> ctx;
  auto state = model.make_state(ctx, {6, 2});
  const auto feed = [&](State<Cpu>& target, const Ids& ids) { return ctx.download(model(ctx, ids, target)); };
  feed(state, {1, 2});
  State<Cpu> fork = state;
  const std::vector<float> expected = feed(state, {3, 4});
  check_error<InputError>([&] { feed(fork, {1, 2, 50}); }, {"id 50", "0 to 49"});
  check_error<InputError>([&] { feed(fork, {-1}); }, {"id -1"});
  check_error<InputError>([&] { feed(fork, {}); }, {"empty"});
  check_error<InputError>([&] { feed(fork, Ids(5, 1)); }, {"context is full", "capacity of 6"});
  check_error<InputError>([&] { tiny_llama(R"("head_dim": 8)")(ctx, Ids{1}, fork); }, {"another model"});
  CHECK(feed(fork, {3, 4}) == expected);
  state.rewind(2);
  CHECK(feed(state, {3, 4}) == expected);
  state.reset();
  CHECK(feed(state, {1, 2, 3, 4}) == expected);
}

TEST_CASE("a windowed state is endless and small, and knows what it has lost") {
  const auto model = tiny_llama(kWindowOfFive);
  Context<Cpu> ctx;
  auto state = model.make_state(ctx, {StateOptions::kEndless, 8});
  CHECK(state.bytes() == 2 * 2 * 2 * 32 * 32 * 2);
  model(ctx, random_ids(100), state);
  CHECK(state.can_rewind(72));
  check_error<InputError>([&] { state.rewind(71); }, {"cannot rewind", "71"});
  check_error<InputError>([&] { tiny_llama().make_state(ctx, {.capacity = StateOptions::kEndless}); }, {"limit"});
}

}  // namespace lamina::test
