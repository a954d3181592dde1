// A backend that wraps another and counts its work.   counting_backend LLAMA_FOLDER
#include <cstdio>
#include <vector>

#include <lamina/lamina.hpp>
#include <lamina/models/llama.hpp>

using namespace lamina;

template <Backend Inner>
struct Counting {
  using Memory = typename Inner::Memory;
  using Matrix = typename Inner::Matrix;

  explicit Counting(const ContextOptions& options) : inner(options) {}
  auto pool() { return inner.pool(); }

  Inner inner;
  Index operations = 0;
  Index multiply_adds = 0;
};

/// Leaving out a fused operation makes the context run its parts, so every product arrives as an op::MatMul.
template <Backend Inner, class Op, class... Args>
  requires Implements<Inner, Op> && (!std::same_as<Op, op::MatMulMany>)
void run(Counting<Inner>& counting, const Op& op, Args&&... args) {
  ++counting.operations;
  if constexpr (std::same_as<Op, op::MatMul>) {
    [&](auto y, auto x, const auto&...) { counting.multiply_adds += y.size() * x.cols(); }(args...);
  }
  run(counting.inner, op, std::forward<Args>(args)...);
}

int main(int argc, char** argv) try {
  if (argc != 2) return std::fputs("usage: counting_backend LLAMA_FOLDER\n", stderr), 2;
  const auto model = load<Llama<Counting<Cpu>>>(argv[1]);
  Context<Counting<Cpu>> ctx;
  auto state = model.make_state(ctx);
  model(ctx, std::vector{1}, state);
  std::printf("one token: %ld operations, %ld multiply-adds\n", static_cast<long>(ctx.backend().operations),
              static_cast<long>(ctx.backend().multiply_adds));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
