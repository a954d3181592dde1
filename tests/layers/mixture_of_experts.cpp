#include <string>
#include <utility>
#include <vector>

#include <lamina/backends/cpu.hpp>
#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/auto_linear.hpp>
#include <lamina/layers/mixture_of_experts.hpp>

#include "support/errors.hpp"
#include "support/numbers.hpp"

namespace lamina::test {
namespace {

/// Gives row r the experts r and r + `step`, with the weights 2 and -1.
struct RoundRobin {
  struct Options {
    Index experts = 5;
    Index chosen = 2;
    Index step = 2;
  };

  RoundRobin(const Scope<Cpu>& /*at*/, const Options& options) : o(options) {}

  Routing<Cpu> operator()(Context<Cpu>& ctx, View<Cpu> x) const {
    Routing<Cpu> routing{ctx.tensor<TokenId>(x.rows(), 2), ctx.tensor(x.rows(), 2)};
    for (Index at = 0; at < routing.ids.size(); ++at) {
      routing.ids.data()[at] = static_cast<TokenId>(at / 2 % o.experts + at % 2 * o.step) % 5;
      routing.weights.data()[at] = at % 2 == 0 ? 2.0F : -1.0F;
    }
    return routing;
  }

  Options o;
};

using RobinMixture = MixtureOfExperts<Cpu, AutoLinear<Cpu>, RoundRobin>;
const MlpOptions kExpert{64, 32};

TEST_CASE("a mixture is the weighted sum of the experts that a router of one's own chooses, in any format") {
  const std::vector<std::pair<RandomFormat, LoadOptions>> formats{
      {{}, {}}, {{}, {.weights = WeightFormat::int4}}, {{.gptq = GptqConfig{.group_size = 32}}, {}}};
  Context<Cpu> ctx({Precision::exact, 2});
  for (auto [stored, loaded] : formats) {
    const auto mixture = load<RobinMixture>(random_weights(stored), RobinMixture::Options{{}, kExpert}, loaded);
    const Tensor<Cpu> x = ctx.upload(random_values(Index{13} * 64), 64);
    const Tensor<Cpu> want = ctx.tensor(13, 64);
    ctx(op::Fill{}, want);
    for (Index choice = 0; choice < 26; ++choice) {
      loaded.prefix = "experts." + std::to_string((choice / 2 + choice % 2 * 2) % 5);
      const auto expert = load<GatedMlp<Cpu, AutoLinear<Cpu>>>(random_weights(stored), kExpert, loaded);
      ctx(op::Add{choice % 2 == 0 ? 2.0F : -1.0F}, want.slice_rows(choice / 2, 1),
          expert(ctx, x.slice_rows(choice / 2, 1)));
    }
    CHECK(max_difference(ctx.download(mixture(ctx, x)), ctx.download(want)) < 1e-5);
  }
}

TEST_CASE("a step runs only the chosen experts, each once") {
  struct Calls : Observer<Cpu> {
    explicit Calls(Context<Cpu>& ctx) : Observer(ctx) {}
    void leave(Context<Cpu>& /*ctx*/, std::string_view layer, View<Cpu> output) override {
      if (layer.ends_with("down_proj")) seen += detail::concat(layer.substr(8, 1), ':', output.rows(), ' ');
    }
    std::string seen;
  };
  Context<Cpu> ctx({.threads = 1});
  const auto mixture = load<RobinMixture>(random_weights(), RobinMixture::Options{{.step = 1}, kExpert});
  Calls calls(ctx);
  mixture(ctx, ctx.upload(random_values(Index{3} * 64), 64));
  CHECK(calls.seen == "0:1 1:2 2:2 3:1 ");
}

TEST_CASE("streams with different adapters share a step through experts") {
  Context<Cpu> ctx({Precision::exact, 1});
  const auto mixture = load<MixtureOfExperts<Cpu, AutoLinear<Cpu>>>(
      random_weights({.lora = LoraConfig{}}), MixtureOptions<>{{64, 4, 2}, kExpert}, {.merge_lora = false});
  const Tensor<Cpu> x = ctx.upload(random_values(Index{5} * 64), 64);
  State<Cpu> adapted(ctx, {});
  State<Cpu> plain(ctx, {});
  plain.detach();
  const auto step = [&](const std::vector<Segment<State<Cpu>>>& segments, Index first) {
    const Batch<Cpu> batch(ctx, segments);
    return ctx.download(mixture(ctx, x.slice_rows(first, batch.rows())));
  };
  std::vector<float> apart = step({{&adapted, 3}}, 0);
  CHECK(max_difference(apart, step({{&plain, 3}}, 0)) > 1e-4);
  for (const float value : step({{&plain, 2}}, 3)) apart.push_back(value);
  CHECK(max_difference(step({{&adapted, 3}, {&plain, 2}}, 0), apart) < 1e-6);
}

TEST_CASE("a mixture refuses counts that do not fit, and an expert that it lacks") {
  const auto make = [](const RouterOptions& router) {
    load<MixtureOfExperts<Cpu>>(random_weights(), MixtureOptions<>{router, kExpert});
  };
  check_error<InputError>([&] { make({64, 4, 5}); }, {"choose 5 among 4"});
  check_error<InputError>([&] { make({64, 4, 3, {.groups = 2}}); }, {"choose 3 among 2"});
  Context<Cpu> ctx({.threads = 1});
  const auto few = load<RobinMixture>(random_weights(), RobinMixture::Options{{.experts = 2}, kExpert});
  check_error<InputError>([&] { few(ctx, ctx.upload(random_values(64), 64)); }, {"id 2", "0 to 1"});
}

}  // namespace
}  // namespace lamina::test
