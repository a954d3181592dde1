// Tests the layer on known weights, and then times it on random ones.
#include <cstdio>
#include <numbers>

#include <lamina/bench/layer.hpp>

#include "snake.hpp"

using namespace lamina;
using Snake = example::Snake<Cpu>;

bool has_known_values() {
  const auto snake = load<Snake>({.tensors = {{"alpha", StoredTensor({2}, std::vector{1.0F, 0.5F})}}}, 2);
  constexpr float pi = std::numbers::pi_v<float>;
  Context<Cpu> ctx;
  const Tensor<Cpu> y = snake(ctx, ctx.upload(std::vector{pi, pi}, 2));
  return std::abs(y.span()[0] - pi) < 1e-6F && std::abs(y.span()[1] - (pi + 2)) < 1e-6F;
}

int main(int argc, char** argv) try {
  if (!has_known_values()) throw Error("Snake gives wrong values");
  bench::add_layer<Cpu, Snake>("snake", 1024, {.channels = 1024});
  return bench::run_all(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
