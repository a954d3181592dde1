// One of two units of a program, of which the first is header-only and the second links lamina::compiled. Each packs
// a matrix and multiplies by it, which goes wrong if the linker mixes their kernels.
#include <algorithm>
#include <vector>

#include <lamina/backends/cpu.hpp>

namespace {

/// The sum of 64 weights of 3 - 8.
float product() {
  using namespace lamina;
  const auto fill = [](CodeTile& tile) {
    std::ranges::fill(tile.codes, 3);
    std::ranges::fill(tile.scales, 1.0F);
    std::ranges::fill(tile.zeros, 8);
  };
  Context<Cpu> ctx({.precision = Precision::exact});
  const Cpu::Matrix weights(GroupedWeights{64, 4, 1, std::vector<std::int32_t>(64), true, 8, fill},
                            ctx.backend().threads());
  const Tensor<Cpu> y = ctx.tensor(1, 64);
  ctx(op::MatMul{}, y, ctx.upload(std::vector(64, 1.0F), 64), weights, View<Cpu>());
  return y.row(0)[63];
}

}  // namespace

bool header_only_is_right();

#ifdef LAMINA_COMPILED
int main() { return product() == -320.0F && header_only_is_right() ? 0 : 1; }
#else
bool header_only_is_right() {
  return product() == -320.0F && lamina::Cpu::instruction_set() == lamina::Cpu::kInstructionSet;
}
#endif
