#pragma once

#include <algorithm>
#include <span>

#include <lamina/backends/cuda/elementwise.hpp>
#include <lamina/backends/cuda/norm.hpp>

namespace lamina::detail::gpu {

/// At most kMostProducts products of one input, whose matrices are all `like` each other.
using Products = std::span<const Product<Cuda>>;
inline constexpr int kMostProducts = 3;

/// One product of a launch.
template <class Weights>
struct ProductPart {
  Weights weights;
  Rows<float> y;
  const float* bias = nullptr;
  Index outputs = 0;

  /// An output is start + its sum + rest. `start` is a bare load, so that nothing waits for it until the sum is known.
  __device__ __forceinline__ float start(Index row, Index output, bool accumulate) const {
    const float* from = accumulate ? y[row] : bias;
    return from != nullptr ? from[output] : 0.0F;
  }
  __device__ __forceinline__ float rest(Index output, bool accumulate) const {
    return accumulate && bias != nullptr ? bias[output] : 0.0F;
  }
};

template <class Weights>
void fill_parts(ProductPart<Weights> (&parts)[kMostProducts], Products products, auto weights_of) {
  for (std::size_t at = 0; at < products.size(); ++at) {
    const Product<Cuda>& product = products[at];
    parts[at] = {weights_of(*product.weights), rows_of(product.y), rows_of(product.bias).data, product.y.cols()};
  }
}

/// What a kernel for a few rows does with a sum and its bias: it adds them to y, or applies the rest.
struct Ending {
  bool accumulate = false;
  Activation function = Activation::identity;
  bool gated = false;  ///< There are two products of one size, and y of the first gets function(first) * second.
};

/// The work of a kernel for a few rows. Only those for a single row can apply a norm.
struct FewRows {
  Products products;
  Input x;  ///< In quads like the norm, and in the order of the weights' columns.
  InputNorm<Cuda> norm;
  Ending ending;
};

/// Products of a few rows, Count at a time; a Count of 1 stands for a single row.
/// Grid x is [tile of outputs, pass over the weights], and grid y is the product, unless they are gated.
template <class Weights, int Count>
struct ProductJob {
  ProductPart<Weights> parts[kMostProducts];
  Rows<const float> x;
  int rows = 0;
  int cols = 0;
  int passes = 0;
  RowNorm norm;
  Ending ending;

  ProductJob(const FewRows& work, auto weights_of)
      : x(rows_of(work.x)),
        rows(static_cast<int>(work.x.rows())),
        cols(static_cast<int>(work.x.cols())),
        passes(static_cast<int>(ceil_div(rows, Count))),
        norm(row_norm(work.norm)),
        ending(work.ending) {
    fill_parts(parts, work.products, weights_of);
  }

  Extent grid(Products products, Index outputs_a_block) const {
    Index most = 0;
    for (const auto& part : parts) most = std::max(most, part.outputs);
    return {ceil_div(most, outputs_a_block) * passes, ending.gated ? 1 : std::ssize(products)};
  }

  __device__ __forceinline__ int tile() const { return Count == 1 ? block_index() : block_index() / passes; }
  __device__ __forceinline__ int first_row() const { return Count == 1 ? 0 : block_index() % passes * Count; }

  /// The vectors of a layer have left the caches since its last use, and waiting for them would hold up every block.
  __device__ __forceinline__ void prefetch_vectors() const {
    if (block_index() != 0 || thread_index() != 0) return;
    norm.prefetch(cols);
    prefetch(parts[blockIdx.y].bias, parts[blockIdx.y].outputs);
  }

  /// Rows count from the pass's first. Past the last column there are zeros, and past the last row that row again.
  __device__ __forceinline__ Quad input(int row, int col) const {
    return col < cols ? load<4>(x[Count == 1 ? 0 : min(first_row() + row, rows - 1)] + col) : Quad{};
  }

  /// What an output's sum starts from; `side` is 1 for the second of gated products.
  __device__ __forceinline__ float start(int side, int row, Index output) const {
    const ProductPart<Weights>& part = parts[blockIdx.y + side];
    row += first_row();
    return row < rows && output < part.outputs ? part.start(row, output, ending.accumulate) : 0.0F;
  }

  /// The sums include their start. `second` is that of the second product, if they are gated.
  __device__ __forceinline__ void write(int row, Index output, float sum, float second) const {
    const ProductPart<Weights>& part = parts[blockIdx.y];
    row += first_row();
    if (row < rows && output < part.outputs)
      part.y[row][output] =
          activate(ending.function, sum + part.rest(output, ending.accumulate)) * (ending.gated ? second : 1.0F);
  }
};

/// Gives the threads of a block a job's input. A single row may be normed; together they must then read each value
/// once. The factor of an RMSNorm applies to the sums instead, so that the row need not be measured first.
template <class Weights, int Count>
class InputReader {
 public:
  __device__ __forceinline__ InputReader(const ProductJob<Weights, Count>& job, bool normed)
      : job_(job), normed_(normed) {
    if (!normed_ || !job.norm.centred) return;
    const auto for_mine = [&](auto visit) {
#pragma unroll 2
      for (int col = 4 * thread_index(); col < job.cols; col += 4 * thread_count()) visit(job.input(0, col));
    };
    float total = 0.0F;
    for_mine([&](const Quad& values) { total += job.norm.first_moment(values); });
    spread_ = job.norm.measure(total, job.cols, for_mine);
  }

  /// Fills x[i] from column `col_of(i)` on.
  template <int N, class ColOf>
  __device__ __forceinline__ void read_plain(Quad (&x)[N], int row, ColOf col_of) const {
#pragma unroll
    for (int at = 0; at < N; ++at) x[at] = job_.input(row, col_of(at));
  }

  template <int N, class ColOf>
  __device__ __forceinline__ void read_normed(Quad (&x)[N], ColOf col_of) {
    Quad others[N];
    const auto read_vector = [&](const float* vector) {
      load_quads(others, true, [&](int at) { return QuadSource{vector, col_of(at), job_.cols}; });
    };
    read_plain(x, 0, col_of);
    read_vector(job_.norm.weight);
#pragma unroll
    for (int at = 0; at < 4 * N; ++at) {
      float& value = x[at / 4].at[at % 4];
      squares_ += value * value;
      value = spread_.standardize(value) * others[at / 4].at[at % 4];
    }
    if (job_.norm.bias == nullptr) return;
    read_vector(job_.norm.bias);
#pragma unroll
    for (int at = 0; at < 4 * N; ++at) x[at / 4].at[at % 4] += others[at / 4].at[at % 4];
  }

  /// For the whole block, once it has read the row.
  __device__ __forceinline__ float late_factor() const {
    if (!normed_ || job_.norm.centred) return 1.0F;
    return job_.norm.inverse_root(join_block(squares_, Sum{}) / static_cast<float>(job_.cols));
  }

 private:
  const ProductJob<Weights, Count>& job_;
  bool normed_;
  Spread spread_;
  float squares_ = 0.0F;
};

}  // namespace lamina::detail::gpu
