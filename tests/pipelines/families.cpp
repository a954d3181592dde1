#include <filesystem>
#include <string_view>

#include <lamina/pipelines/tools/text.hpp>

#include "support/tiny_llama.hpp"

namespace lamina::test::families {

struct Greeting {
  static constexpr std::string_view kKind = "a model that greets";
  int number = 0;
};

TEST_CASE("a folder's family is found by its model_type, or by a recogniser first") {
  const Families stock = text_families<Cpu>();
  CHECK(stock.family_of(golden("mistral")).name() == "llama");
  CHECK(stock.family_of(golden("qwen3")).name() == "qwen3");
  CHECK(stock.family_of(golden("chatglm-gptq4")).name() == "chatglm");

  const auto has_adapter = [](const std::filesystem::path& folder, const ConfigFile& /*config*/) {
    return std::filesystem::exists(folder / "adapter");
  };
  Families all{Family("tuned", has_adapter)};
  all.add(stock).add(Family("mine", {"mistral"}));
  CHECK(all.family_of(golden("llama-peft")).name() == "tuned");
  CHECK(all.family_of(golden("llama3")).name() == "llama");
  CHECK(all.family_of(golden("mistral")).name() == "mine");
  CHECK(stock.family_of(golden("mistral")).name() == "llama");
}

TEST_CASE("a later family or job replaces an earlier one") {
  Families all{Family("qwen3").add(Greeting{1}).add(Greeting{2})};
  CHECK(all.job_for<Greeting>(golden("qwen3")).number == 2);
  all.add(Family("qwen3")).add(all);
  REQUIRE(all.all().size() == 1);
  CHECK(all.all()[0].find<Greeting>() == nullptr);
}

TEST_CASE("a folder of an unknown or a wrong family is named, with what is known") {
  const Families all = text_families<Cpu>().add(Family("moshi").add(Greeting{}));
  check_error<ConfigError>(
      [&] { all.family_of(golden("mimi")); },
      {"mimi/config.json", "model_type is \"mimi\"", "llama, mixtral, moshi, phi3", "mistral runs as llama"});
  check_error<InputError>([&] { all.job_for<Greeting>(golden("qwen2")); },
                          {"qwen2: llama is not a model that greets", "moshi"});
  const TempFolder empty;
  check_error<FileError>([&] { all.family_of(empty.path()); }, {"config.json"});
  check_error<FileError>([&] { all.family_of(empty / "absent"); }, {"absent", "no such folder"});
  check_error<InputError>([] { Family("mine", Family::Recogniser()); }, {"mine", "recogniser"});
}

TEST_CASE("the tools refuse bad requests, and families that have none") {
  const Families all = tools::text_families<Cpu>();
  const std::filesystem::path folder = golden("qwen3");
  CHECK(tools::inspect(all, folder).report.ok());
  check_error<InputError>([&] { tools::inspect(text_families<Cpu>(), folder); }, {"qwen3 is not", "tools"});
  check_error<InputError>([&] { tools::bench(all, folder, {.streams = 0}); }, {"streams", "positive"});
  check_error<InputError>([&] { tools::bench_preset(all, "qwen9"); }, {"qwen9", "glm-4-9b qwen3-1.7b"});
  const TempFolder scratch;
  const tools::ForwardOptions twice{folder / "inputs.safetensors", scratch / "out", scratch / "." / "out"};
  check_error<InputError>([&] { tools::forward(all, folder, twice); }, {"outputs", "trace"});
  CHECK(std::filesystem::is_empty(scratch.path()));
}

}  // namespace lamina::test::families
