#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <lamina/backends/cuda/backend.hpp>

namespace lamina {
namespace detail::gpu {

/// Calls `body(row, col)`, with threads along the columns first.
template <class Body>
__global__ void __launch_bounds__(256) for_each_kernel(Index rows, Index cols, Body body) {
  await_earlier_kernels();
  const Index col = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (col >= cols) return;
#pragma unroll 1
  for (Index row = Index{blockIdx.y} * blockDim.y + threadIdx.y; row < rows; row += Index{gridDim.y} * blockDim.y) {
    body(row, col);
  }
}

template <class Body>
void for_each(Queue& queue, Index rows, Index cols, const Body& body) {
  if (rows == 0 || cols == 0) return;
  constexpr Index threads = 256;
  const auto across = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(std::min(cols, threads))));
  const Index down = std::min(threads / across, rows);
  const Extent grid{ceil_div(cols, across), std::min(ceil_div(rows, down), Index{Extent::kMostY})};
  queue.launch_early(for_each_kernel<Body>, grid, {across, down}, rows, cols, body);
}

/// y = formula(the three inputs), N columns at once.
template <class Formula, int N>
struct Map {
  Formula formula;
  Rows<float> y;
  Rows<const float> inputs[3];

  __device__ __forceinline__ void operator()(Index row, Index pack) const {
    Pack<float, N> values[3] = {};
#pragma unroll
    for (int at = 0; at < 3; ++at) {
      if (at < Formula::kInputs) values[at] = load<N>(inputs[at][row] + pack * N);
    }
#pragma unroll
    for (int at = 0; at < N; ++at) values[0].at[at] = formula(values[0].at[at], values[1].at[at], values[2].at[at]);
    store(y[row] + pack * N, values[0]);
  }
};

template <class Formula, class... Inputs>
  requires(sizeof...(Inputs) == Formula::kInputs)
void map(Queue& queue, Formula formula, DeviceView<> y, Inputs... inputs) {
  if (y.rows() > 1 && !y.empty() && y.contiguous() && (inputs.contiguous() && ...)) {
    return map(queue, formula, y.reshaped(y.size()), inputs.reshaped(y.size())...);
  }
  if (in_quads(y, inputs...)) {
    for_each(queue, y.rows(), y.cols() / 4, Map<Formula, 4>{formula, rows_of(y), {rows_of(Input(inputs))...}});
  } else {
    for_each(queue, y.rows(), y.cols(), Map<Formula, 1>{formula, rows_of(y), {rows_of(Input(inputs))...}});
  }
}

__device__ __forceinline__ float activate(Activation function, float x) {
  switch (function) {
    case Activation::identity:
      break;
    case Activation::relu:
      return x < 0.0F ? 0.0F : x;
    case Activation::silu:
      return x / (1.0F + expf(-x));
    case Activation::gelu:
      return 0.5F * x * (1.0F + erff(x * 0.70710678F));
    case Activation::gelu_tanh:
      return 0.5F * x * (1.0F + tanhf(0.79788456F * (x + 0.044715F * x * x * x)));
    case Activation::elu:
      return x > 0.0F ? x : expm1f(x);
    case Activation::sigmoid:
      return 1.0F / (1.0F + expf(-x));
  }
  return x;
}

struct Filling : op::Fill {
  static constexpr int kInputs = 0;
  __device__ float operator()(float, float, float) const { return value; }
};

struct Copying {
  static constexpr int kInputs = 1;
  __device__ float operator()(float x, float, float) const { return x; }
};

struct Scaling : op::Affine {
  static constexpr int kInputs = 1;
  __device__ float operator()(float x, float, float) const { return x * scale + shift; }
};

struct Capping : op::SoftCap {
  static constexpr int kInputs = 1;
  __device__ float operator()(float x, float, float) const { return cap * tanhf(x / cap); }
};

struct Adding : op::Add {
  static constexpr int kInputs = 2;
  __device__ float operator()(float y, float x, float) const { return y + x * scale; }
};

struct AddingProduct {
  static constexpr int kInputs = 3;
  __device__ float operator()(float y, float a, float b) const { return y + a * b; }
};

struct Activating : op::Activate {
  static constexpr int kInputs = 1;
  __device__ float operator()(float x, float, float) const { return activate(function, x); }
};

struct Gating : op::Gate {
  static constexpr int kInputs = 2;
  __device__ float operator()(float gate, float x, float) const { return activate(function, gate) * x; }
};

}  // namespace detail::gpu

inline void run(Cuda& cuda, op::Fill op, MutableView<Cuda> y) { map(cuda, detail::gpu::Filling{op}, y); }

inline void run(Cuda& cuda, op::Copy /*op*/, MutableView<Cuda> y, View<Cuda> x) {
  map(cuda, detail::gpu::Copying{}, y, x);
}

inline void run(Cuda& cuda, op::Affine op, MutableView<Cuda> y, View<Cuda> x) {
  map(cuda, detail::gpu::Scaling{op}, y, x);
}

inline void run(Cuda& cuda, op::SoftCap op, MutableView<Cuda> y, View<Cuda> x) {
  map(cuda, detail::gpu::Capping{op}, y, x);
}

inline void run(Cuda& cuda, op::Add op, MutableView<Cuda> y, View<Cuda> x) {
  map(cuda, detail::gpu::Adding{op}, y, y, x);
}

inline void run(Cuda& cuda, op::MultiplyAdd /*op*/, MutableView<Cuda> y, View<Cuda> a, View<Cuda> b) {
  map(cuda, detail::gpu::AddingProduct{}, y, y, a, b);
}

inline void run(Cuda& cuda, op::Activate op, MutableView<Cuda> y, View<Cuda> x) {
  map(cuda, detail::gpu::Activating{op}, y, x);
}

inline void run(Cuda& cuda, op::Gate op, MutableView<Cuda> y, View<Cuda> gate, View<Cuda> x) {
  map(cuda, detail::gpu::Gating{op}, y, gate, x);
}

}  // namespace lamina
