#pragma once

#include <lamina/backends/cuda/backend.hpp>
#include <lamina/core/detail/fused_ops.hpp>

namespace lamina {
namespace detail::gpu {

/// What a norm has measured of a run of values.
struct Spread {
  float mean = 0.0F;
  float factor = 1.0F;

  __device__ __forceinline__ float standardize(float value) const { return (value - mean) * factor; }
};

/// A norm as a kernel takes it; without a weight if there is none.
struct RowNorm {
  const float* weight = nullptr;
  const float* bias = nullptr;
  float eps = 0.0F;
  bool centred = false;

  __device__ __forceinline__ void prefetch(Index width) const {
    gpu::prefetch(weight, width);
    gpu::prefetch(bias, width);
  }

  template <int N>
  __device__ __forceinline__ float first_moment(const Pack<float, N>& values) const {
    float total = 0.0F;
    for (const float value : values.at) total += centred ? value : value * value;
    return total;
  }

  /// For a whole block. `total` is the thread's sum of first_moment, and `for_mine(visit)` shows its values again.
  template <class ForMine>
  __device__ __forceinline__ Spread measure(float total, Index width, ForMine for_mine) const {
    const auto mean_of = [&](float part) { return join_block(part, Sum{}) / static_cast<float>(width); };
    const float moment = mean_of(total);
    if (!centred) return {0.0F, inverse_root(moment)};
    // Far from zero a float32 mean is coarse, so the second pass also finds what it missed.
    Pair parts{};
    for_mine([&](const auto& values) {
      for (const float value : values.at) {
        parts.first += value - moment;
        parts.second += (value - moment) * (value - moment);
      }
    });
    parts = join_block(parts, Sum{});
    const float missed = parts.first / static_cast<float>(width);
    const float variance = fmaxf(parts.second / static_cast<float>(width) - missed * missed, 0.0F);
    return {moment + missed, inverse_root(variance)};
  }

  __device__ __forceinline__ float inverse_root(float variance) const { return 1.0F / sqrtf(variance + eps); }
};

inline RowNorm row_norm(const InputNorm<Cuda>& norm) {
  return {rows_of(norm.weight).data, rows_of(norm.bias).data, norm.eps, norm.centred};
}

template <class T = float>
struct NormJob {
  Rows<T> y;
  Rows<const float> x;
  RowNorm norm;
  Index width = 0;           ///< Of a run that is normalised as one.
  int runs = 1;              ///< In a row.
  Rows<const float> update;  ///< If given, x + update goes to `sum` and is normalised.
  Rows<float> sum;
};

/// A block for each run. A thread keeps its first N values in registers, and reads any others again.
template <int N, class T>
__global__ void __launch_bounds__(1024, 1) norm_kernel(NormJob<T> job) {
  using Values = Pack<float, N>;
  const Index row = block_index() / job.runs;
  const Index offset = block_index() % job.runs * job.width;
  const Index mine = thread_index() * N;
  const float* x = job.x[row] + offset;
  const auto for_mine = [&](auto visit) {
#pragma unroll 1
    for (Index col = mine; col < job.width; col += thread_count() * N) visit(col);
  };
  if (block_index() == 0 && thread_index() == 0) job.norm.prefetch(job.width);
  await_earlier_kernels();

  if (thread_index() == 0) prefetch(x + thread_count() * N, job.width - thread_count() * N);
  const Values first_weight = mine < job.width ? load<N>(job.norm.weight + mine) : Values{};
  Values first{};
  float total = 0.0F;
  for_mine([&](Index col) {
    Values values = load<N>(x + col);
    if (job.update.data != nullptr) {
      const Values update = load<N>(job.update[row] + col);
      for (int at = 0; at < N; ++at) values.at[at] += update.at[at];
      store(job.sum[row] + col, values);
    }
    if (col == mine) first = values;
    total += job.norm.first_moment(values);
  });
  const auto values_at = [&](Index col) { return col == mine ? Values(first) : load<N>(x + col); };
  const Spread spread =
      job.norm.measure(total, job.width, [&](auto visit) { for_mine([&](Index col) { visit(values_at(col)); }); });
  for_mine([&](Index col) {
    const Values weight = col == mine ? Values(first_weight) : load<N>(job.norm.weight + col);
    const Values bias = job.norm.bias != nullptr ? load<N>(job.norm.bias + col) : Values{};
    Values values = values_at(col);
    for (int at = 0; at < N; ++at) values.at[at] = spread.standardize(values.at[at]) * weight.at[at] + bias.at[at];
    store(job.y[row] + offset + col, narrow_all<T>(values));
  });
}

template <class T>
NormJob<T> norm_job(DeviceView<T> y, Input x, const InputNorm<Cuda>& norm) {
  const auto runs = static_cast<int>(x.empty() ? 0 : x.cols() / norm.weight.cols());
  return {rows_of(y), rows_of(x), row_norm(norm), norm.weight.cols(), runs};
}

/// Many runs take smaller blocks, of which more are in flight.
template <int N, class T>
void normalize_by(Queue& queue, const NormJob<T>& job, Index rows) {
  const Index blocks = rows * job.runs;
  const Index threads = threads_for(job.width / N, blocks > 2 * queue.multiprocessors() ? 256 : 1024);
  queue.launch_early(norm_kernel<N, T>, {blocks}, {threads}, job);
}

inline void normalize(Queue& queue, const NormJob<>& job, Index rows, bool quads) {
  (quads ? normalize_by<4, float> : normalize_by<1, float>)(queue, job, rows);
}

inline void normalize(Queue& queue, DeviceView<> y, Input x, const InputNorm<Cuda>& norm) {
  normalize(queue, norm_job(y, x, norm), x.rows(), in_quads(y, x, norm.weight, norm.bias));
}

/// A block takes `Columns` columns, one sector of each row. Sums over a long clip are kept in double.
template <int Columns>
__global__ void __launch_bounds__(1024) instance_norm_kernel(NormJob<> job, Index rows) {
  __shared__ double parts[1024];
  const Index col = Index{blockIdx.x} * Columns + thread_index() % Columns;
  const Index first_row = col < job.width ? thread_index() / Columns : rows;
  const int row_step = thread_count() / Columns;
  const auto mean_of = [&](auto term) {
    double sum = 0.0;
#pragma unroll 8
    for (Index row = first_row; row < rows; row += row_step) sum += term(job.x[row][col]);
    __syncthreads();
    parts[thread_index()] = sum;
    __syncthreads();
    sum = 0.0;
    for (int at = thread_index() % Columns; at < thread_count(); at += Columns) sum += parts[at];
    return static_cast<float>(sum / static_cast<double>(rows));
  };
  await_earlier_kernels();
  const float mean = mean_of([](float value) { return value; });
  const float variance = mean_of([&](float value) { return (value - mean) * (value - mean); });
  if (col >= job.width) return;
  const float factor = job.norm.weight[col] / sqrtf(variance + job.norm.eps);
  const float shift = job.norm.bias != nullptr ? job.norm.bias[col] : 0.0F;
  for (Index row = first_row; row < rows; row += row_step) job.y[row][col] = (job.x[row][col] - mean) * factor + shift;
}

}  // namespace detail::gpu

inline void run(Cuda& cuda, op::RmsNorm op, MutableView<Cuda> y, View<Cuda> x, View<Cuda> weight) {
  detail::gpu::normalize(cuda, y, x, {weight, {}, op.eps});
}

inline void run(Cuda& cuda, op::AddRmsNorm op, MutableView<Cuda> y, MutableView<Cuda> x, View<Cuda> update,
                View<Cuda> weight) {
  using namespace detail::gpu;
  NormJob<> job = norm_job(y, x, {weight, {}, op.eps});
  job.update = rows_of(update);
  job.sum = rows_of(x);
  normalize(cuda, job, x.rows(), in_quads(y, x, update, weight));
}

inline void run(Cuda& cuda, op::LayerNorm op, MutableView<Cuda> y, View<Cuda> x, View<Cuda> weight, View<Cuda> bias) {
  detail::gpu::normalize(cuda, y, x, {weight, bias, op.eps, true});
}

inline void run(Cuda& cuda, op::InstanceNorm op, MutableView<Cuda> y, View<Cuda> x, View<Cuda> weight,
                View<Cuda> bias) {
  using namespace detail::gpu;
  constexpr int columns = 8;
  if (x.empty()) return;
  cuda.launch_early(instance_norm_kernel<columns>, {detail::ceil_div(x.cols(), columns)}, {threads_for(x.rows(), 1024)},
                    norm_job(y, x, {weight, bias, op.eps}), x.rows());
}

}  // namespace lamina
