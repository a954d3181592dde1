#pragma once

#include <algorithm>
#include <span>

#include <lamina/backends/cpu/detail/kernels/dense_streams.hpp>
#include <lamina/backends/cpu/detail/kernels/dense_tiles.hpp>
#include <lamina/backends/cpu/detail/kernels/integer_streams.hpp>
#include <lamina/backends/cpu/detail/kernels/integer_tiles.hpp>
#include <lamina/backends/cpu/detail/kernels/matrix_tiles.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

inline void multiply_dense(Cpu& cpu, const Products& products) {
  const HostInput x = products.x;
  if (x.rows() <= kPanelRows * 3 / 4) return multiply_dense_few(cpu, products);
#ifdef LAMINA_HAS_BFLOAT_PAIRS
  if (cpu.precision() == Precision::fast && BFloatPairs::faster() && x.cols() % 2 == 0 && products.all_bf16())
    return multiply_dense_many<BFloatPairs>(cpu, products);
#endif
  multiply_dense_many<SingleFloats>(cpu, products);
}

/// Products of integer weights. The input is arranged as T: once if they all can share it, and else once for each.
template <class T>
void multiply_codes(Cpu& cpu, const Products& products) {
  constexpr bool bytes = std::same_as<T, ByteBlock>;
  const HostInput x = products.x;
  const auto codes = [&](Index at) -> const PackedCodes& { return *codes_of(*products.each[at].weights); };
  Index inputs = 1;
  Index blocks = codes(0).plan().blocks();
  for (Index at = 1; at < std::ssize(products.each); ++at) {
    if (!share_input(codes(0), codes(at))) inputs = std::ssize(products.each);
    blocks = std::max(blocks, codes(at).plan().blocks());
  }
  const bool streamed = bytes && streams_faster(products);
  const Index slab = round_up(std::min(slab_rows(x.cols()), x.rows()), 4);
  const Index width = bytes ? blocks | 1 : blocks * kBlock + 16;  // Off the cache's period.
  const HostTensor<T> arranged = scratch<T>(cpu, inputs * slab, width);
  const HostTensor<> sums = scratch(cpu, streamed ? 0 : cpu.threads().size(), kShareRows * kCodeTileOutputs);
  const TaskWidth task_width = streamed ? streamed_width(*products.each[0].weights, kChunkOutputs)
                                        : TaskWidth{kChunkOutputs, kChunkOutputs, kCodeTileOutputs};
  for (Index first = 0; first < x.rows(); first += slab) {
    const Index rows = std::min(slab, x.rows() - first);
    const auto arrange = [&](Index row) {
      for (Index input = 0; input < inputs; ++input) {
        const std::span<T> out = arranged.row(input * slab + row);
        row < rows ? arrange_row(x.row(first + row), codes(input), out.data()) : void(std::ranges::fill(out, T{}));
      }
    };
    for_each_row(cpu, streamed ? rows : round_up(rows, 4), inputs * x.cols(), arrange, 8192);
    for_each_share(cpu, products, first, rows, task_width, [&](const Share& share, int thread) {
      const Index which = inputs == 1 ? 0 : &share.product - products.each.data();
      const Strided<const T> input{arranged.row(which * slab + share.first_row - first).data(), width};
      if constexpr (bytes) {
        if (streamed) return stream_codes_share(share, input);
      }
      tile_codes_share(share, input, sums.row(thread).data());
    });
  }
}

inline void multiply(Cpu& cpu, const Products& products) {
  if (products.x.empty() || products.outputs() == 0) return;
#ifdef LAMINA_CPU_AMX
  if (cpu.precision() == Precision::fast && suits_matrix_unit(products)) return multiply_on_matrix_unit(cpu, products);
#endif
  if (codes_of(*products.each[0].weights) == nullptr) return multiply_dense(cpu, products);
  if (cpu.precision() == Precision::exact) return multiply_codes<float>(cpu, products);
  multiply_codes<ByteBlock>(cpu, products);
}

inline void compute(Cpu& cpu, op::MatMul op, MutableView<Cpu> y, View<Cpu> x, const Cpu::Matrix& weights,
                    View<Cpu> bias) {
  const Product<Cpu> product{y, &weights, bias};
  multiply(cpu, {{&product, 1}, x, op.accumulate, op.keep_float32});
}

inline void compute(Cpu& cpu, op::MatMulMany /*op*/, std::span<const Product<Cpu>> products, View<Cpu> x) {
  const auto dense = [](const Product<Cpu>& product) { return codes_of(*product.weights) == nullptr; };
  if (std::ranges::all_of(products, dense) || std::ranges::none_of(products, dense))
    return multiply(cpu, {products, x});
  for (const Product<Cpu>& product : products) multiply(cpu, {{&product, 1}, x});
}

inline void compute(Cpu& cpu, op::GatherRows op, MutableView<Cpu> y, const Cpu::Matrix& table, View<Cpu, TokenId> ids) {
  if (codes_of(table) != nullptr) refuse_quantised_table();
  for_each_row(cpu, y.rows(), y.cols(), [&](Index row) {
    const Index id = ids.row(row)[0] + op.offset;
    check_id(id, table.rows());
    float* out = y.row(row).data();
    visit_dense(table, [&](auto rows) {
      for_each_vector(y.cols(), [&](Index at, Index count) {
        const Floats entry = load(rows[id] + at, count);
        store(out + at, op.accumulate ? entry + load(out + at, count) : entry, count);
      });
    });
  });
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
