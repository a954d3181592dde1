#pragma once

#include <algorithm>
#include <bit>
#include <utility>

#include <lamina/backends/cuda/detail/operands.hpp>
#include <lamina/backends/cuda/detail/tensor_product_kernel.hpp>
#include <lamina/backends/cuda/elementwise.hpp>

// Shares a product on the tensor cores out over the device.
namespace lamina::detail::gpu {

/// Finishes products whose steps were split over blocks. The columns are the outputs of all the products in turn.
struct SplitSum {
  ProductPart<Codes> parts[kMostProducts];
  Rows<const float> partial;  ///< [splits, rows, columns]
  Index split_stride = 0;
  int splits = 0;
  bool accumulate = false;

  __device__ __forceinline__ void operator()(Index row, Index col) const {
    float sum = 0.0F;
#pragma unroll 8
    for (int split = 0; split < splits; ++split) sum += partial[row][split * split_stride + col];
#pragma unroll
    for (const auto& part : parts) {
      if (col >= 0 && col < part.outputs)
        part.y[row][col] = part.start(row, col, accumulate) + sum + part.rest(col, accumulate);
      col -= part.outputs;
    }
  }
};

/// Gives a block its warps and tiles, and returns the bytes of shared memory that it then needs. A block of more tiles
/// reads the input less often, but leaves more of the device to be filled by splitting the steps.
inline Index shape_blocks(const Queue& queue, TensorProductJob& job, int eights, Index outputs) {
  const int bits = job.parts[0].weights.bits;
  for (const auto& part : job.parts) {
    job.cell_chunks = std::max(job.cell_chunks, bits * kWarp + scale_chunks(part.weights) + zero_chunks(part.weights));
  }
  job.warps = kTensorWarps * 4 / bits;
  job.tiles = std::min(job.warps, eights);
  while (job.tiles < job.warps && outputs / kWarp / job.tiles >= 3 * queue.multiprocessors()) job.tiles *= 2;
  for (;; job.tiles = std::min(job.tiles, job.warps /= 2)) {
    job.stage_chunks = job.warps * job.cell_chunks + job.warps / job.tiles * 8 * eights * kInputChunks;
    const Index bytes =
        std::max(Index{16} * kTensorStages * job.stage_chunks, Index{4} * job.warps * 8 * eights * kSumPitch);
    if (bytes <= queue.shared_bytes_limit() || job.warps == 1) return bytes;
  }
}

/// Has each split write its sums to rows of `partial`, and returns the work that adds them up.
inline SplitSum redirect_splits(TensorProductJob& job, DeviceView<> partial, Index splits) {
  job.split_stride = job.rows * partial.cols();
  SplitSum finish{.partial = rows_of(Input(partial)),
                  .split_stride = job.split_stride,
                  .splits = static_cast<int>(splits),
                  .accumulate = std::exchange(job.accumulate, false)};
  std::ranges::copy(job.parts, finish.parts);
  for (float* next = partial.data(); auto& part : job.parts) {
    part.y = {next, partial.cols()};
    part.bias = nullptr;
    next += part.outputs;
  }
  return finish;
}

template <int Bits>
auto tensor_product_kernel_for(int eights) {
  if (eights <= 2) return eights == 1 ? tensor_product_kernel<Bits, 1> : tensor_product_kernel<Bits, 2>;
  return eights == 4 ? tensor_product_kernel<Bits, 4> : tensor_product_kernel<Bits, 8>;
}

/// For 4 or 8 bits, and up to kTensorRows rows.
inline void tensor_products(Queue& queue, Products products, const Operand& operand, bool accumulate) {
  InputScales scales;
  for (const Product<Cuda>& product : products) {
    if (const float* own = product.weights->codes().column_scales) scales.of_copy[scales.copies++] = own;
  }
  const DeviceTensor<BFloat> packed = pack_input<BFloat>(queue, operand, *products[0].weights, scales);
  const DeviceView<const BFloat> x = packed.slice_rows(0, operand.x.rows());
  TensorProductJob job{.x = rows_of(x), .rows = static_cast<int>(x.rows()), .accumulate = accumulate};
  job.copy_rows = scales.copies != 0 ? job.rows : 0;
  fill_parts(job.parts, products, [](const Matrix& matrix) { return matrix.codes(); });
  Index outputs = 0;
  Index most_outputs = 0;
  for (const auto& part : job.parts) {
    outputs += part.outputs;
    most_outputs = std::max(most_outputs, part.outputs);
  }
  if (outputs == 0) return;
  const auto eights = static_cast<int>(std::bit_ceil(static_cast<unsigned>(ceil_div(x.rows(), 8))));
  const Index shared_bytes = shape_blocks(queue, job, eights, outputs);

  // Splits fill the device, as long as each has a few turns.
  const Codes& layout = products[0].weights->codes();
  const Index slices = job.warps / job.tiles;
  const Index block_outputs = Index{job.tiles} * kWarp;
  const Index wanted = std::clamp<Index>(queue.multiprocessors() / ceil_div(outputs, block_outputs), 1,
                                         ceil_div(layout.steps, 4 * slices));
  job.split_steps = static_cast<int>(round_up(ceil_div(layout.steps, wanted), slices));
  const Index splits = ceil_div(layout.steps, job.split_steps);
  const DeviceTensor<> partial = queue.scratch(splits > 1 ? splits * x.rows() : 0, outputs);
  const SplitSum finish = splits > 1 ? redirect_splits(job, partial, splits) : SplitSum{};

  const auto kernel = layout.bits == 8 ? tensor_product_kernel_for<8>(eights) : tensor_product_kernel_for<4>(eights);
  const Extent grid{ceil_div(most_outputs, block_outputs), std::ssize(products), splits};
  queue.launch_early_with(shared_bytes, kernel, grid, {Index{job.warps} * kWarp}, job);
  if (splits > 1) for_each(queue, x.rows(), outputs, finish);
}

}  // namespace lamina::detail::gpu
