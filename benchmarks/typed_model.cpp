// Prints the seconds that a Llama folder takes at int4 to load, to run a prompt and to decode.
// scripts/dispatch-speed compares the two builds of this file.
#include <chrono>
#include <iostream>
#include <numeric>
#include <utility>
#include <vector>

#include <lamina/lamina.hpp>
#include <lamina/models/llama.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) throw lamina::InputError("expected one argument, the folder of a Llama");
  using Clock = std::chrono::steady_clock;
  auto lap = [last = Clock::now()]() mutable {
    const auto start = std::exchange(last, Clock::now());
    return std::chrono::duration<double>(last - start).count();
  };
  const auto model = lamina::load<lamina::Llama<lamina::Cpu>>(argv[1], {.weights = lamina::WeightFormat::int4});
  const double load = lap();

  lamina::Context<lamina::Cpu> ctx;
  std::vector<lamina::TokenId> prompt(256);
  std::iota(prompt.begin(), prompt.end(), 1);
  double prefill = 0;
  double decode = 0;
  for (int pass = 0; pass < 2; ++pass) {  // The first fills the pool and starts the threads.
    auto state = model.make_state(ctx);
    int tokens = 0;
    lap();
    generate(ctx, model, state, prompt, {.max_tokens = 129}, [&](lamina::TokenId) {
      if (tokens++ == 0) prefill = lap();
      return true;
    });
    decode = lap();
  }
  std::cout << load << ' ' << prefill << ' ' << decode << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
