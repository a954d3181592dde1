#pragma once

#include <algorithm>
#include <span>

#include <lamina/backends/cpu/detail/kernels/dense_streams.hpp>
#include <lamina/backends/cpu/detail/kernels/dense_tiles.hpp>
#include <lamina/backends/cpu/detail/kernels/integer_streams.hpp>
#include <lamina/backends/cpu/detail/kernels/integer_tiles.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

inline void multiply_dense(Cpu& cpu, const Products& products) {
  const HostInput x = products.x;
  if (x.rows() <= kPanelRows * 3 / 4) return multiply_dense_few(cpu, products);
#ifdef LAMINA_HAS_BFLOAT_PAIRS
  const auto bf16 = [](const Product<Cpu>& product) { return product.weights->dense_type() == DType::bf16; };
  if (cpu.precision() == Precision::fast && BFloatPairs::faster() && x.cols() % 2 == 0 &&
      std::ranges::all_of(products.each, bf16)) {
    return multiply_dense_many<BFloatPairs>(cpu, products);
  }
#endif
  multiply_dense_many<SingleFloats>(cpu, products);
}

/// A row in the order of the packed columns.
inline void reorder_row(std::span<const float> row, const GroupPlan& plan, float* out) {
  for (Index block = 0; block < plan.blocks(); ++block, out += kBlock) {
    std::memmove(out, block_of(row, plan, block, out), kBlock * sizeof(float));
  }
}

/// Products of integer weights that order their columns alike. The input is arranged once for all, as T.
template <class T>
void multiply_codes(Cpu& cpu, const Products& products) {
  constexpr bool bytes = std::same_as<T, ByteBlock>;
  const HostInput x = products.x;
  const Matrix& matrix = *products.each[0].weights;
  const GroupPlan& plan = codes_of(matrix)->plan();
  const auto wide = [](const Product<Cpu>& product) { return codes_of(*product.weights)->bits() == 8; };
  [[maybe_unused]] const bool bounded_pairs = WideDot::kBoundedPairs && std::ranges::any_of(products.each, wide);
  const bool streamed = bytes && streams_faster(products);
  const Index slab = std::min(slab_rows(x.cols()), x.rows());
  const Index width = bytes ? plan.blocks() | 1 : plan.blocks() * kBlock + 16;  // Off the cache's period.
  const HostTensor<T> arranged = scratch<T>(cpu, round_up(slab, 4), width);
  const HostTensor<> sums = scratch(cpu, streamed ? 0 : cpu.threads().size(), kShareRows * kCodeTileOutputs);
  const Index most_outputs = streamed ? kStreamBytes * matrix.rows() / matrix.bytes() : kCodeTileOutputs;
  const Index outputs = share_outputs(cpu, products.outputs(), kChunkOutputs, most_outputs);
  for (Index first = 0; first < x.rows(); first += slab) {
    const Index rows = std::min(slab, x.rows() - first);
    const auto arrange = [&](Index row) {
      if (row >= rows) {
        std::ranges::fill(arranged.row(row), T{});
      } else if constexpr (bytes) {
        quantise_row(x.row(first + row), plan, bounded_pairs, arranged.row(row).data());
      } else {
        reorder_row(x.row(first + row), plan, arranged.row(row).data());
      }
    };
    for_each_row(cpu, streamed && rows <= 2 ? rows : round_up(rows, 4), x.cols(), arrange, 8192);
    for_each_share(cpu, products, first, rows, outputs, [&](const Share& share, int thread) {
      const Strided<const T> input{arranged.row(share.first_row - first).data(), width};
      if constexpr (bytes) {
        if (streamed) return stream_codes_share(share, input);
      }
      tile_codes_share(share, input, sums.row(thread).data());
    });
  }
}

inline void multiply(Cpu& cpu, const Products& products) {
  if (products.x.empty() || products.outputs() == 0) return;
  if (codes_of(*products.each[0].weights) == nullptr) return multiply_dense(cpu, products);
  if (cpu.precision() == Precision::exact) return multiply_codes<float>(cpu, products);
  multiply_codes<ByteBlock>(cpu, products);
}

inline void compute(Cpu& cpu, op::MatMul op, MutableView<Cpu> y, View<Cpu> x, const Cpu::Matrix& weights,
                    View<Cpu> bias) {
  const Product<Cpu> product{y, &weights, bias};
  multiply(cpu, {{&product, 1}, x, op.accumulate});
}

inline void compute(Cpu& cpu, op::MatMulMany /*op*/, std::span<const Product<Cpu>> products, View<Cpu> x) {
  const auto dense = [](const Product<Cpu>& product) { return codes_of(*product.weights) == nullptr; };
  const auto in_order = [&](const Product<Cpu>& product) {
    return !dense(product) && codes_of(*product.weights)->plan().in_order;
  };
  if (std::ranges::all_of(products, dense) || std::ranges::all_of(products, in_order)) {
    return multiply(cpu, {products, x});
  }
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
