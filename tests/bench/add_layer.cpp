#include <array>
#include <string>

#include <lamina/bench/layer.hpp>

#include "support/tiny_llama.hpp"

namespace lamina::test {
namespace {

/// Its options do not say how wide its input is.
struct Widthless {
  struct Options {};

  Widthless(const Scope<Cpu>& /*at*/, Options /*options*/) {}
  Tensor<Cpu> operator()(Context<Cpu>& ctx, View<Cpu> x) const { return ctx.copy(x); }
};

TEST_CASE("a microbenchmark that cannot run says why, the others run, and the status tells") {
  bench::add_layer<Cpu, Widthless>("widthless", Widthless::Options(), {.rows = {1}});
  bench::add_layer<Cpu, Attention<Cpu>>("attention", AttentionOptions{.width = 32, .heads = 2},
                                        {.rows = {9}, .iterations = 1, .past = 5});
  const TempFolder folder;
  std::string program = "test";
  std::string output = "--benchmark_out=" + (folder / "run.json").string();
  std::array arguments{program.data(), output.data()};
  CHECK(bench::run_all(2, arguments.data()) == 1);
  const std::string report = read_file(folder / "run.json");
  CHECK(report.find("set LayerCase::channels") != std::string::npos);
  CHECK(report.find("of_bandwidth") != std::string::npos);
}

}  // namespace
}  // namespace lamina::test
