// Times products on a GPU, beside cuBLAS in BF16 and the bandwidth of a copy. `--quick` only shows that it runs.
#include <algorithm>
#include <cstdio>
#include <exception>
#include <string_view>
#include <vector>

#include <lamina/backends/cuda.hpp>
#include <lamina/bench/timing.hpp>

namespace {

using namespace lamina;

struct Case {
  const char* name;
  Index rows;
  Index in;
  Index out;
};

// The matrices of GLM-4-9B, when decoding, for a few streams, and for a step of a prompt.
const std::vector<Case> kCases{{"qkv", 1, 4096, 4608},       {"output", 1, 4096, 4096},   {"gate_up", 1, 4096, 27392},
                               {"down", 1, 13696, 4096},     {"gate_up", 4, 4096, 27392}, {"gate_up", 16, 4096, 27392},
                               {"gate_up", 256, 4096, 27392}};
const std::vector<Case> kQuickCases{{"small", 1, 256, 64}, {"small", 20, 256, 64}};

StoredTensor random_bf16(Index rows, Index cols) {
  return {{DType::bf16, {rows, cols}}, [](std::span<std::byte> bytes) {
            detail::Random random(1);
            for (auto& weight : std::span(reinterpret_cast<detail::BFloat*>(bytes.data()), bytes.size() / 2)) {
              weight = detail::to_bfloat(random.uniform() - 0.5F);
            }
          }};
}

/// Symmetric 4-bit weights in groups of 128, as GPTQ makes them.
GroupedWeights random_int4(Index rows, Index cols) {
  const auto fill = [](CodeTile& tile) {
    detail::Random random(tile.first_output);
    for (std::uint8_t& code : tile.codes) code = random.bits() % 16;
    std::ranges::fill(tile.scales, 0.125F);
    std::ranges::fill(tile.zeros, 8);
  };
  GroupedWeights weights{rows, 4, cols / 128, {}, true, 8, fill};
  for (Index col = 0; col < cols; ++col) weights.group_of_col.push_back(static_cast<std::int32_t>(col / 128));
  return weights;
}

class Bench {
 public:
  explicit Bench(bool quick)
      : total_bytes_(quick ? Index{1} << 16 : Index{1} << 29),
        bandwidth_(bench::measure_limits(ctx_, 2 * total_bytes_).bytes_per_s) {}

  void print_header() const {
    std::printf("copy bandwidth, read + written: %.0f GB/s\n\n", bandwidth_ / 1e9);
    std::printf("%-8s %4s %6s %6s | %9s | %8s %9s | %8s %9s %9s | %s\n", "matrix", "rows", "in", "out", "cuBLAS us",
                "bf16 us", "bandwidth", "int4 us", "bandwidth", "vs cuBLAS", "int4 us, no overlap");
  }

  void print(const Case& shape) {
    const Tensor<Cuda> x = ctx_.upload(bench::random_values(shape.rows * shape.in), shape.in);
    const Tensor<Cuda> y = ctx_.tensor(shape.rows, shape.out);
    const std::vector<Cuda::Matrix> dense = copies(random_bf16(shape.out, shape.in));
    const std::vector<Cuda::Matrix> codes = copies(random_int4(shape.out, shape.in));
    const auto narrow_x = detail::gpu::pack_input<detail::BFloat>(ctx_.backend(), x, dense[0]);
    const auto ours = [&](const Cuda::Matrix& weights) { ctx_(op::MatMul{}, y, x, weights, View<Cuda>()); };
    const double blas = seconds_each(dense, [&](const Cuda::Matrix& weights) {
      detail::gpu::gemm<detail::BFloat>(ctx_.backend(), y, narrow_x, weights.dense_rows<detail::BFloat>(), {});
    });
    const double bf16 = seconds_each(dense, ours);
    const double int4 = seconds_each(codes, ours);
    ctx_.backend().overlap_kernels(false);
    const double apart = seconds_each(codes, ours);
    ctx_.backend().overlap_kernels(true);
    const auto percent = [&](const Cuda::Matrix& weights, double seconds) {
      return 100.0 * static_cast<double>(weights.bytes()) / seconds / bandwidth_;
    };
    std::printf("%-8s %4ld %6ld %6ld | %9.1f | %8.1f %8.0f%% | %8.1f %8.0f%% %8.2fx | %.1f\n", shape.name, shape.rows,
                shape.in, shape.out, 1e6 * blas, 1e6 * bf16, percent(dense[0], bf16), 1e6 * int4,
                percent(codes[0], int4), blas / int4, 1e6 * apart);
  }

 private:
  /// Enough of them that none is still in the cache when its turn comes again.
  std::vector<Cuda::Matrix> copies(const auto& source) {
    std::vector<Cuda::Matrix> matrices{{source, threads_}};
    while (std::ssize(matrices) * matrices[0].bytes() < total_bytes_) matrices.emplace_back(source, threads_);
    return matrices;
  }

  /// The median over replays of one graph that goes through all the matrices four times.
  double seconds_each(const std::vector<Cuda::Matrix>& matrices, auto multiply) {
    const std::size_t products = 4 * matrices.size();
    const auto step = [&] {
      for (std::size_t at = 0; at < products; ++at) multiply(matrices[at % matrices.size()]);
    };
    step();
    Recording recording;
    ctx_.replay(recording, step);
    std::vector<double> samples(11);
    for (double& sample : samples) sample = bench::seconds(ctx_, [&] { ctx_.replay(recording, step); });
    return bench::quantile(samples, 0.5) / static_cast<double>(products);
  }

  Context<Cuda> ctx_;
  ThreadPool threads_{0};
  Index total_bytes_;
  double bandwidth_;
};

}  // namespace

int main(int argc, char** argv) try {
  const bool quick = argc == 2 && std::string_view(argv[1]) == "--quick";
  if (argc > 1 && !quick) {
    std::fprintf(stderr, "usage: %s [--quick]\n", argv[0]);
    return 2;
  }
  Bench timed(quick);
  timed.print_header();
  for (const Case& shape : quick ? kQuickCases : kCases) timed.print(shape);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
