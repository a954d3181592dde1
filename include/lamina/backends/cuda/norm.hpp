#pragma once

#include <lamina/backends/cuda/backend.hpp>

namespace lamina {
namespace detail::gpu {

struct NormJob {
  Rows<float> y;
  Rows<const float> x;
  const float* weight = nullptr;
  const float* bias = nullptr;
  Index width = 0;  ///< Of a run that is normalised as one.
  int runs = 1;     ///< In a row.
  float eps = 0.0F;
  bool centred = false;
  Rows<const float> update;  ///< If given, x + update goes to `sum` and is normalised.
  Rows<float> sum;
};

/// A block for each run. A thread keeps its first N values in registers, and reads any others again.
template <int N>
__global__ void __launch_bounds__(1024, 1) norm_kernel(NormJob job) {
  using Values = Pack<float, N>;
  const Index row = block_index() / job.runs;
  const Index offset = block_index() % job.runs * job.width;
  const Index mine = thread_index() * N;
  const float* x = job.x[row] + offset;
  const auto for_mine = [&](auto visit) {
#pragma unroll 1
    for (Index col = mine; col < job.width; col += thread_count() * N) visit(col);
  };
  await_earlier_kernels();

  const Values first_weight = mine < job.width ? load<N>(job.weight + mine) : Values{};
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
    for (const float value : values.at) total += job.centred ? value : value * value;
  });
  const auto values_at = [&](Index col) { return col == mine ? Values(first) : load<N>(x + col); };
  const auto mean_of = [&](float part) { return join_block(part, Sum{}) / static_cast<float>(job.width); };

  // Far from zero a float32 mean is coarse, so the second pass also finds what it missed.
  float mean = 0.0F;
  float variance = mean_of(total);
  if (job.centred) {
    mean = variance;
    float residues = 0.0F;
    float squares = 0.0F;
    for_mine([&](Index col) {
      const Values values = values_at(col);
      for (const float value : values.at) {
        residues += value - mean;
        squares += (value - mean) * (value - mean);
      }
    });
    const float missed = mean_of(residues);
    variance = fmaxf(mean_of(squares) - missed * missed, 0.0F);
    mean += missed;
  }
  const float factor = 1.0F / sqrtf(variance + job.eps);
  for_mine([&](Index col) {
    Values values = values_at(col);
    const Values weight = col == mine ? Values(first_weight) : load<N>(job.weight + col);
    const Values bias = job.bias != nullptr ? load<N>(job.bias + col) : Values{};
    for (int at = 0; at < N; ++at) values.at[at] = (values.at[at] - mean) * factor * weight.at[at] + bias.at[at];
    store(job.y[row] + offset + col, values);
  });
}

inline NormJob norm_job(DeviceView<> y, Input x, Input weight, Input bias, float eps) {
  const auto runs = static_cast<int>(x.empty() ? 0 : x.cols() / weight.cols());
  return {rows_of(y), rows_of(x), weight.data(), rows_of(bias).data, weight.cols(), runs, eps};
}

inline void normalize(Queue& queue, const NormJob& job, Index rows, bool quads) {
  const Index threads = threads_for(quads ? job.width / 4 : job.width, 1024);
  queue.launch_early(quads ? norm_kernel<4> : norm_kernel<1>, {rows * job.runs}, {threads}, job);
}

/// A block takes `Columns` columns, one sector of each row. Sums over a long clip are kept in double.
template <int Columns>
__global__ void __launch_bounds__(1024) instance_norm_kernel(NormJob job, Index rows) {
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
  const float factor = job.weight[col] / sqrtf(variance + job.eps);
  const float shift = job.bias != nullptr ? job.bias[col] : 0.0F;
  for (Index row = first_row; row < rows; row += row_step) job.y[row][col] = (job.x[row][col] - mean) * factor + shift;
}

}  // namespace detail::gpu

inline void run(Cuda& cuda, op::RmsNorm op, MutableView<Cuda> y, View<Cuda> x, View<Cuda> weight) {
  using namespace detail::gpu;
  normalize(cuda, norm_job(y, x, weight, {}, op.eps), x.rows(), in_quads(y, x, weight));
}

inline void run(Cuda& cuda, op::AddRmsNorm op, MutableView<Cuda> y, MutableView<Cuda> x, View<Cuda> update,
                View<Cuda> weight) {
  using namespace detail::gpu;
  NormJob job = norm_job(y, x, weight, {}, op.eps);
  job.update = rows_of(update);
  job.sum = rows_of(x);
  normalize(cuda, job, x.rows(), in_quads(y, x, update, weight));
}

inline void run(Cuda& cuda, op::LayerNorm op, MutableView<Cuda> y, View<Cuda> x, View<Cuda> weight, View<Cuda> bias) {
  using namespace detail::gpu;
  NormJob job = norm_job(y, x, weight, bias, op.eps);
  job.centred = true;
  normalize(cuda, job, x.rows(), in_quads(y, x, weight, bias));
}

inline void run(Cuda& cuda, op::InstanceNorm op, MutableView<Cuda> y, View<Cuda> x, View<Cuda> weight,
                View<Cuda> bias) {
  using namespace detail::gpu;
  constexpr int columns = 8;
  if (x.empty()) return;
  cuda.launch_early(instance_norm_kernel<columns>, {detail::ceil_div(x.cols(), columns)}, {threads_for(x.rows(), 1024)},
                    norm_job(y, x, weight, bias, op.eps), x.rows());
}

}  // namespace lamina
