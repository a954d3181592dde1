#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <numeric>
#include <string>

#include <lamina/backends/cpu.hpp>

namespace lamina::test {
using Tested = Cpu;
}

#include "table.hpp"

namespace lamina::test {

TEST_CASE("the kernels are those that LAMINA_ISA asks for, and their vectors are as wide as their name says") {
  const std::map<std::string, std::string> names{{"baseline", "portable"},
                                                 {"avx2", "AVX2"},
                                                 {"avx2-vnni", "AVX2 with VNNI"},
                                                 {"avx512", "AVX-512"},
                                                 {"avx512-vnni", "AVX-512 with VNNI"},
                                                 {"avx512-amx", "AVX-512 with VNNI and AMX"},
                                                 {"neon", "NEON"},
                                                 {"neon-dotprod", "NEON with dotprod"}};
  const std::string name(Cpu::instruction_set());
  MESSAGE("instruction set: ", name);
  if (const char* wanted = std::getenv("LAMINA_ISA")) CHECK(name == names.at(wanted));

  // One output is padded to four vectors of them, with a byte a column.
  Rig<Cpu> rig({}, 1);
  const Index outputs = Cpu::Matrix(RandomCodes(rig.dice, {1, 1024, 8, 1024}).weights(), rig.threads).bytes() / 1024;
  CHECK(outputs == 4 * (name.starts_with("AVX-512") ? 16 : name.starts_with("AVX2") ? 8 : 4));
}

TEST_CASE("in fast precision, a product with F32 or F16 weights keeps about 16 bits of each value") {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const auto script = [seed](auto& rig) {
      const ProductShape shape{rig.dice.between(32, 70), rig.dice.between(1, 400), rig.dice.between(1, 70)};
      const DType dtype = seed % 2 == 0 ? DType::f32 : DType::f16;
      return run_product(rig, shape, dense_weights(rig.dice, shape.out, shape.in, dtype));
    };
    // Values rounded to BF16 would be off by 3e-3.
    CHECK_MESSAGE(departure(seed, script, Precision::fast) <= 4e-5, "seed ", seed);
  }
}

TEST_CASE("keep_float32 gives a product of many rows the bits of exact precision") {
  const auto product = [](Precision precision) {
    Rig<Cpu> rig({precision}, 1);
    const Cpu::Matrix weights(dense_weights(rig.dice, 40, 100, DType::f32), rig.threads);
    const Tensor<Cpu> y = rig.ctx.tensor(40, 40);
    rig.ctx(op::MatMul{.keep_float32 = true}, y, rig.random(40, 100), weights, View<Cpu>());
    return rig.ctx.download(y);
  };
  CHECK(product(Precision::fast) == product(Precision::exact));
}

TEST_CASE("every F16 and BF16 value is widened exactly") {
  Context<Cpu> ctx;
  std::vector<std::uint16_t> bits(65536);
  std::iota(bits.begin(), bits.end(), 0);
  for (const DType dtype : {DType::f16, DType::bf16}) {
    const StoredTensor all({dtype, {1, 65536}}, std::as_bytes(std::span(bits)), nullptr);
    const Tensor<Cpu> y = ctx.tensor(1, 65536);
    ctx(op::GatherRows{}, y, Cpu::Matrix(all, ctx.backend().threads()), ctx.upload(std::vector<TokenId>{0}, 1));
    const auto same = [](float a, float b) {
      return std::signbit(a) == std::signbit(b) && (std::isnan(a) ? std::isnan(b) : a == b);
    };
    CHECK(std::ranges::equal(y.span(), all.floats(), same));
  }
}

TEST_CASE("the number of threads changes no bit") {
  const auto on = [](int threads, Precision precision) {
    Rig<Cpu> rig({precision, threads}, 5);
    std::vector<float> all;
    const auto keep = [&](const std::vector<float>& values) { all.insert(all.end(), values.begin(), values.end()); };
    for (const Index rows : {1, 3, 40, 300}) {
      keep(run_product(rig, {rows, 333, 200}, dense_weights(rig.dice, 200, 333, DType::bf16)));
      for (const int bits : {4, 8})
        keep(run_product(rig, {rows, 320, 200}, RandomCodes(rig.dice, {200, 320, bits, 64}).weights()));
    }
    keep(run_attention(rig, {.heads = 12, .shape = {2, 24, 150}, .steps = {{100, 7}, {90, 1}, {1, 1}}}));
    return all;
  };
  for (const Precision precision : {Precision::exact, Precision::fast}) {
    const std::vector<float> one = on(1, precision);
    for (const int threads : {2, 3, 7}) CHECK(on(threads, precision) == one);
  }
}

}  // namespace lamina::test
