// Compiled with -ffast-math and -fno-rtti, against a library that has neither.
#include <limits>
#include <string_view>
#include <vector>

#include <lamina/generate/generator.hpp>
#include <lamina/models/detail/audio_checks.hpp>
#include <lamina/pipelines/tools/text.hpp>

#include "support/tiny_llama.hpp"

namespace lamina::test::odd_flags {

// Read from memory, as the compiler assumes that there is no such value.
const volatile float kNan = std::numeric_limits<float>::quiet_NaN();

struct Greeting {
  static constexpr std::string_view kKind = "a model that greets";
};

/// A type of this file's own, so that the library has no instance of Generator for it.
struct OwnLlama : Llama<Cpu> {
  using Llama::Llama;
};

TEST_CASE("a job that was added without RTTI stands beside the library's") {
  Families all = tools::text_families<Cpu>();
  all.add(Family(all.family_of(golden("qwen3"))).add(Greeting{}));
  CHECK(tools::inspect(all, golden("qwen3")).report.ok());
  CHECK(all.family_of(golden("qwen3")).find<Greeting>() != nullptr);
}

TEST_CASE("NaN is refused under -ffast-math") {
  check_error<InputError>([] { detail::check_samples(std::vector<float>{0.0F, kNan}); }, {"sample 1"});

  const auto model = load<OwnLlama>(golden("llama3"));
  Context<Cpu> ctx({.threads = 1});
  auto state = model.make_state(ctx, {.capacity = 8});
  Tensor<Cpu> logits = ctx.upload(std::vector<float>(model.vocab_size(), float{kNan}), model.vocab_size());
  Generator generator(ctx, model, state, {});
  check_error<InputError>([&] { generator.start(logits.view()); }, {"NaN"});
}

}  // namespace lamina::test::odd_flags
