#include <lamina/observe/diff.hpp>
#include <lamina/observe/profile.hpp>

#include "support/tiny_llama.hpp"

namespace lamina::test {
namespace {

TEST_CASE("a trace names the first layer that departs, and a profile adds up blocks") {
  const auto config = read_config<Qwen3Config>(golden("qwen3"));
  WeightSource source = open_checkpoint(golden("qwen3"));
  Context<Cpu> ctx({Precision::exact});
  const auto run = [&] {
    const auto model = load<Qwen3<Cpu>>(source, config);
    auto state = model.make_state(ctx, {8, 2});
    model(ctx, Ids{1, 2, 3}, state);
  };
  Trace clean;
  Trace changed;
  (Tracer<Cpu>(ctx, &clean), run());
  source.tensors["model.layers.1.mlp.up_proj.weight"] = source.tensors.at("model.layers.0.mlp.up_proj.weight");
  (Tracer<Cpu>(ctx, &changed), run());
  CHECK(clean.file().tensors.at("model.layers.2").shape() == Shape{3, 96});
  const auto differences = compare(clean.file(), changed.file());
  CHECK(std::ranges::find_if(differences, [](const auto& at) { return at.departs(1e-4); })->name ==
        "model.layers.1.mlp.up_proj");
  Profile profile;
  (Profiler<Cpu>(ctx, &profile), run());
  CHECK(profile.at("model.layers.*.mlp.up_proj").calls == 6);
  CHECK_FALSE(ctx.observed());
}

}  // namespace
}  // namespace lamina::test
