// downstream MODEL ID...   prints the 8 greedy ids that follow.
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include <lamina/lamina.hpp>
#include <lamina/models/llama.hpp>

int main(int argc, char** argv) try {
  using namespace lamina;
  if (argc < 3) return std::fputs("usage: downstream MODEL ID...\n", stderr), 2;
  std::vector<TokenId> prompt;
  for (int at = 2; at < argc; ++at) prompt.push_back(std::stoi(argv[at]));

  const auto model = load<Llama<Cpu>>(argv[1]);
  Context<Cpu> ctx({.precision = Precision::exact});
  auto state = model.make_state(ctx, {.capacity = std::ssize(prompt) + 8});
  const char* separator = "";
  for (const TokenId id : generate(ctx, model, state, prompt, {.max_tokens = 8}).tokens) {
    std::printf("%s%d", std::exchange(separator, " "), id);
  }
  std::puts("");
} catch (const std::exception& error) {
  std::fprintf(stderr, "downstream: %s\n", error.what());
  return 1;
}
