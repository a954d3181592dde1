#pragma once

#include <lamina/backends/cuda/detail/integer_cells.hpp>
#include <lamina/backends/cuda/elementwise.hpp>
#include <lamina/core/detail/expert_ops.hpp>

// A choice is one expert of one row, numbered row * chosen + j. Choices are sorted into bundles of one expert, and a
// block multiplies a bundle with some outputs of that expert, in float32. The grid has room for the most bundles that
// there can be, so a recorded step suits any routing.
namespace lamina {
namespace detail::gpu {

inline constexpr int kExpertWarps = 8;

template <int Size>
struct Bundle {
  int expert;  ///< Negative for a bundle that is not needed.
  int count;
  int choices[Size];
};

template <int Size>
struct BundleJob {
  Bundle<Size>* bundles;
  Rows<const TokenId> ids;
  int rows, chosen, experts, most_bundles;
};

/// One block. The order within an expert varies, and changes no result.
template <int Size>
__global__ void __launch_bounds__(1024) bundle_kernel(BundleJob<Size> job) {
  __shared__ int counts[op::Route::kMostExperts];
  __shared__ int next_place[op::Route::kMostExperts];
  const auto for_choices = [&](auto visit) {
    for (int choice = thread_index(); choice < job.rows * job.chosen; choice += thread_count()) {
      const TokenId id = job.ids[choice / job.chosen][choice % job.chosen];
      if (id >= 0 && id < job.experts) visit(choice, id);
    }
  };
  await_earlier_kernels();
  for (int expert = thread_index(); expert < job.experts; expert += thread_count()) counts[expert] = 0;
  for (int at = thread_index(); at < job.most_bundles; at += thread_count()) job.bundles[at].expert = -1;
  __syncthreads();
  for_choices([&](int /*choice*/, int expert) { atomicAdd(&counts[expert], 1); });
  __syncthreads();
  for (int expert = thread_index(); expert < job.experts; expert += thread_count()) {
    if (counts[expert] == 0) continue;
    int at = 0;
    for (int earlier = 0; earlier < expert; ++earlier) at += (counts[earlier] + Size - 1) / Size;
    next_place[expert] = at * Size;
    for (int left = counts[expert]; left > 0; left -= Size, ++at) {
      job.bundles[at].expert = expert;
      job.bundles[at].count = min(left, Size);
    }
  }
  __syncthreads();
  for_choices([&](int choice, int expert) {
    const int place = atomicAdd(&next_place[expert], 1);
    job.bundles[place / Size].choices[place % Size] = choice;
  });
}

/// Grid x is [bundle, tile of outputs].
template <int Size>
struct ExpertJob {
  const Bundle<Size>* bundles;
  const ExpertMap* maps;
  Rows<float> y;  ///< A row for each choice.
  Rows<const float> x;
  int choices_a_row;  ///< Of x.
  int outputs, cols, tiles;
  bool quads;

  __device__ __forceinline__ const Bundle<Size>& bundle() const { return bundles[block_index() / tiles]; }
  __device__ __forceinline__ int tile() const { return block_index() % tiles; }

  /// The last choice stands in for absent ones.
  __device__ __forceinline__ const float* input(int at) const {
    return x[bundle().choices[min(at, bundle().count - 1)] / choices_a_row];
  }

  __device__ __forceinline__ void write(int at, int output, float sum) const {
    const float* bias = maps[bundle().expert].bias;
    if (at >= bundle().count || output >= outputs) return;
    y[bundle().choices[at]][output] = sum + (bias != nullptr ? bias[output] : 0.0F);
  }
};

inline constexpr int kExpertOutputs = 2;  ///< Of a warp, for dense weights.

/// A warp's lanes share out the columns.
template <class T, int Size>
__global__ void __launch_bounds__(kExpertWarps* kWarp)
    dense_expert_kernel(const __grid_constant__ ExpertJob<Size> job) {
  constexpr int kPerLoad = 4 * kPerWord<T>;
  await_earlier_kernels();
  const int first = (job.tile() * kExpertWarps + warp_index()) * kExpertOutputs;
  if (job.bundle().expert < 0 || first >= job.outputs) return;
  const Rows<const T> weights{static_cast<const T*>(job.maps[job.bundle().expert].dense), round_up(job.cols, 8)};
  const float* inputs[Size];
#pragma unroll
  for (int at = 0; at < Size; ++at) inputs[at] = job.input(at);
  float sums[Size][kExpertOutputs] = {};
#pragma unroll 4
  for (int col = lane_index() * kPerLoad; col < job.cols; col += kWarp * kPerLoad) {
    Pack<unsigned, 4> words[kExpertOutputs];
#pragma unroll
    for (int out = 0; out < kExpertOutputs; ++out) {
      words[out] = load<4>(reinterpret_cast<const unsigned*>(weights[min(first + out, job.outputs - 1)] + col));
    }
#pragma unroll
    for (int at = 0; at < Size; ++at) {
      Quad x[kPerLoad / 4];
      load_quads(x, job.quads, [&](int quad) { return QuadSource{inputs[at], col + 4 * quad, job.cols}; });
#pragma unroll
      for (int term = 0; term < kPerLoad * kExpertOutputs; ++term) {
        const int value = term / kExpertOutputs;
        sums[at][term % kExpertOutputs] +=
            x[value / 4].at[value % 4] * widen_at<T>(words[term % kExpertOutputs].at, value);
      }
    }
  }
#pragma unroll
  for (int at = 0; at < Size * kExpertOutputs; ++at) {
    const float sum = join_lanes(sums[at / kExpertOutputs][at % kExpertOutputs], Sum{});
    if (lane_index() == 0) job.write(at / kExpertOutputs, first + at % kExpertOutputs, sum);
  }
}

/// Four values of a row from packed column `col` on, as an expert's codes want them.
__device__ __forceinline__ Quad packed_quad(const float* row, int cols, const Codes& codes, int col) {
  Quad x;
#pragma unroll
  for (int at = 0; at < 4; ++at) {
    const int source = codes.source_col != nullptr ? codes.source_col[col + at] : col + at;
    x.at[at] = source >= 0 && source < cols ? row[source] : 0.0F;
  }
  return times_column_scales(x, codes.column_scales, col);
}

/// A lane has one output, and the warps share out the steps.
template <int Bits, int Size>
__global__ void __launch_bounds__(kExpertWarps* kWarp, 1)
    integer_expert_kernel(const __grid_constant__ ExpertJob<Size> job) {
  __shared__ FloatStep inputs[kExpertWarps][Size];
  __shared__ float of_warp[Size][kExpertWarps][kWarp];
  await_earlier_kernels();
  if (job.bundle().expert < 0) return;
  const Codes codes = job.maps[job.bundle().expert].codes;
  float sums[Size] = {};
#pragma unroll 1
  for (int step = warp_index(); step < codes.steps; step += kExpertWarps) {
    CellInFlight<Bits> cell;
    cell.fetch(codes, codes.cell(job.tile(), step, lane_index()));
#pragma unroll
    for (int at = 0; at < Size; ++at) {
      inputs[warp_index()][at].set(packed_quad(job.input(at), job.cols, codes, step * Codes::kStep + 4 * lane_index()));
    }
    __syncwarp();
    cell.add_to(sums, inputs[warp_index()], codes, codes.cell(job.tile(), step, lane_index()));
    __syncwarp();
  }
#pragma unroll
  for (int at = 0; at < Size; ++at) of_warp[at][warp_index()][lane_index()] = sums[at];
  __syncthreads();
  if (warp_index() >= Size) return;
  float sum = 0.0F;
  for (int warp = 0; warp < kExpertWarps; ++warp) sum += of_warp[warp_index()][warp][lane_index()];
  job.write(warp_index(), job.tile() * kWarp + lane_index(), sum);
}

/// y[choice] = x[choice / choices_a_row] times the map of the choice's expert.
template <int Size>
DeviceTensor<> expert_products(Queue& queue, DeviceView<Bundle<Size>> bundles, const ExpertMaps& maps, Input x,
                               Index choices_a_row) {
  const Matrix& layout = maps.layout();
  DeviceTensor<> y = queue.scratch(x.rows() * choices_a_row, layout.rows());
  const Index tiles = ceil_div(layout.rows(), layout.dense() ? kExpertWarps * kExpertOutputs : kWarp);
  const ExpertJob<Size> job{bundles.data(),
                            maps.table(),
                            rows_of(y),
                            rows_of(x),
                            static_cast<int>(choices_a_row),
                            static_cast<int>(layout.rows()),
                            static_cast<int>(layout.cols()),
                            static_cast<int>(tiles),
                            in_quads(x)};
  const auto launch = [&](auto kernel) {
    queue.launch_early(kernel, {bundles.size() * tiles}, {Index{kExpertWarps} * kWarp}, job);
  };
  if (layout.dense()) {
    visit_weight_type(layout.dtype(), [&]<class T>(T) { launch(dense_expert_kernel<T, Size>); });
  } else {
    visit_bits(layout.codes().bits, [&](auto bits) { launch(integer_expert_kernel<decltype(bits)::value, Size>); });
  }
  return y;
}

/// With a negative `expert`, y = the weighted sum of x, which has a row for each choice. Otherwise x has the rows of y,
/// and is added where that expert is chosen.
struct Weighing {
  Rows<float> y;
  Rows<const float> x;
  Rows<const TokenId> ids;
  Rows<const float> weights;
  Index chosen;
  Index experts;
  TokenId expert;

  __device__ void operator()(Index row, Index col) const {
    float sum = expert < 0 ? 0.0F : y[row][col];
    for (Index at = 0; at < chosen; ++at) {
      const TokenId id = ids[row][at];
      if (expert < 0) sum += id >= 0 && id < experts ? weights[row][at] * x[row * chosen + at][col] : NAN;
      if (expert >= 0 && id == expert) sum += weights[row][at] * x[row][col];
    }
    y[row][col] = sum;
  }
};

/// The output of each choice.
template <int Size>
DeviceTensor<> run_experts(Queue& queue, Activation function, Input x, DeviceView<const TokenId> ids,
                           const ExpertMaps& gate, const ExpertMaps& up, const ExpertMaps& down) {
  if (ids.size() > Index{1} << 28) throw InputError("a step on CUDA cannot choose ", ids.size(), " experts");
  const auto bundles = queue.scratch<Bundle<Size>>(1, std::min(ids.size(), ids.size() / Size + up.count()));
  queue.launch_early(bundle_kernel<Size>, {1}, {threads_for(std::max(ids.size(), up.count()), 1024)},
                     {bundles.data(), rows_of(ids), static_cast<int>(ids.rows()), static_cast<int>(ids.cols()),
                      static_cast<int>(up.count()), static_cast<int>(bundles.size())});
  const Index inner = down.layout().cols();
  const DeviceTensor<> ups = expert_products<Size>(queue, bundles, up, x, ids.cols());
  const DeviceTensor<> gates =
      gate.empty() ? DeviceTensor<>() : expert_products<Size>(queue, bundles, gate, x, ids.cols());
  const DeviceView<> hidden = gate.empty() ? ups.slice_cols(0, inner) : gates.view();
  map(queue, Gating{{function}}, hidden, hidden, ups.slice_cols(ups.cols() - inner, inner));
  return expert_products<Size>(queue, bundles, down, hidden, 1);
}

}  // namespace detail::gpu

inline void run(Cuda& cuda, detail::MixExperts op, MutableView<Cuda> y, View<Cuda> x, View<Cuda, TokenId> ids,
                View<Cuda> weights, const detail::gpu::ExpertMaps& gate, const detail::gpu::ExpertMaps& up,
                const detail::gpu::ExpertMaps& down) {
  using namespace detail::gpu;
  if (y.empty()) return;
  // Bundles pay once experts are often chosen by several rows.
  const auto experts = ids.size() > up.count() ? run_experts<4> : run_experts<1>;
  const DeviceTensor<> outputs = experts(cuda, op.function, x, ids, gate, up, down);
  for_each(cuda, y.rows(), y.cols(),
           Weighing{rows_of(y), rows_of(Input(outputs)), rows_of(ids), rows_of(weights), ids.cols(), up.count(), -1});
}

inline void run(Cuda& cuda, detail::AddWhereChosen op, MutableView<Cuda> y, View<Cuda> x, View<Cuda, TokenId> ids,
                View<Cuda> weights) {
  using namespace detail::gpu;
  for_each(cuda, y.rows(), y.cols(),
           Weighing{rows_of(y), rows_of(x), rows_of(ids), rows_of(weights), ids.cols(), 0, op.expert});
}

}  // namespace lamina
