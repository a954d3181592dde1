#include <lamina/models/mimi/codes_file.hpp>
#include <lamina/observe/diff.hpp>

#include "every_matrix.hpp"
#include "support/tiny_llama.hpp"

namespace lamina::test {
namespace {

std::filesystem::path stored_by_release(const std::string& name) { return fixture("../release/stored/" + name); }

TEST_CASE("the release's file of codes opens") {
  const TensorFile file = read_safetensors(stored_by_release("codes.safetensors"));
  const MimiCodes clip = MimiCodes::from(file, MimiConfig::from(ConfigFile()), "codes");
  CHECK(clip.codebooks == 2);
  CHECK(clip.samples == 4000);
  CHECK(clip.codes == Ids{1, 2047, 2, 0, 3, 7});
}

TEST_CASE("the release's checkpoint loads, and runs as the release's trace of it says") {
  const auto model = load<Llama<Cpu>>(stored_by_release("checkpoint"));
  Context<Cpu> ctx({Precision::exact, 1});
  auto state = model.make_state(ctx, {.capacity = 8});
  Trace trace;
  const Tracer<Cpu> tracer(ctx, &trace);
  model(ctx, Ids{1, 2, 3}, state, Outputs::all);

  const TensorFile then = read_safetensors(stored_by_release("trace.safetensors"));
  const std::vector<TensorDifference> differences = compare(then, trace.file());
  REQUIRE(differences.size() == then.tensors.size());
  for (const TensorDifference& difference : differences) CHECK_MESSAGE(!difference.departs(1e-5), difference.name);

  // The running order comes from the stored file too: by name, the head would be first.
  const std::vector<TensorDifference> in_order = compare(then, {.tensors = then.tensors});
  CHECK(in_order.front().name == "model.embed_tokens");
}

TEST_CASE("a folder of version 1 of the quantised format gives the outputs that it gave") {
  const auto layers = load<EveryMatrix<Cpu>>(open_checkpoint(stored_by_release("quantised-1")), kEveryMatrixWidth);
  const TensorFile then = read_safetensors(stored_by_release("quantised-1-outputs.safetensors"));
  CHECK(max_difference(layers.outputs(), then.tensors.at("y").floats()) <= 1e-5);
}

}  // namespace
}  // namespace lamina::test
