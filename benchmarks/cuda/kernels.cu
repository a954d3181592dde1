// Times products on a GPU, beside cuBLAS in BF16 and the bandwidth of a copy, and attention over a prompt.
// `--quick` only shows that it runs.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>
#include <string_view>
#include <vector>

#include <lamina/backends/cuda.hpp>
#include <lamina/bench/timing.hpp>
#include <lamina/core/batch.hpp>

namespace {

using namespace lamina;

struct ProductCase {
  const char* name;
  Index in;
  Index out;
};

struct AttentionCase {
  Index rows;
  Index heads;
  CacheShape shape;
  Sight sight = Sight::causal;
};

struct Cases {
  std::vector<ProductCase> products;
  std::vector<Index> rows;
  std::vector<AttentionCase> attention;
  Index weight_bytes;  ///< Of the copies of a matrix, which should be far more than the cache holds.
};

// The matrices of GLM-4-9B, and the attention of GLM-4-9B, Qwen3-1.7B and WavLM-large.
const Cases kCases{{{"qkv", 4096, 4608}, {"output", 4096, 4096}, {"gate_up", 4096, 27392}, {"down", 13696, 4096}},
                   {1, 8, 16, 32, 64, 2048},
                   {{2048, 32, {2, 128}}, {2048, 16, {8, 128}}, {8192, 32, {2, 128}}, {500, 16, {16, 64}, Sight::all}},
                   Index{1} << 28};
const Cases kQuickCases{{{"small", 256, 64}}, {1, 20}, {{40, 2, {1, 64}}}, Index{1} << 16};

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
  explicit Bench(const Cases& cases)
      : cases_(cases), bandwidth_(bench::measure_limits(ctx_, 4 * cases.weight_bytes).bytes_per_s) {}

  void print() {
    std::printf("copy bandwidth, read + written: %.0f GB/s\n\n", bandwidth_ / 1e9);
    std::printf("%-8s %4s %6s %6s | %9s | %8s %9s | %8s %9s %9s | %s\n", "matrix", "rows", "in", "out", "cuBLAS us",
                "bf16 us", "bandwidth", "int4 us", "bandwidth", "vs cuBLAS", "int4 us, no overlap");
    for (const ProductCase& shape : cases_.products) {
      const std::vector<Cuda::Matrix> dense = copies(random_bf16(shape.out, shape.in));
      const std::vector<Cuda::Matrix> codes = copies(random_int4(shape.out, shape.in));
      for (const Index rows : cases_.rows) print_product(shape, rows, dense, codes);
    }
    std::printf("\n%-9s %5s %5s %8s %9s | %8s %8s\n", "attention", "rows", "heads", "kv heads", "head size", "us",
                "TFLOP/s");
    for (const AttentionCase& shape : cases_.attention) print_attention(shape);
  }

 private:
  void print_product(const ProductCase& shape, Index rows, const std::vector<Cuda::Matrix>& dense,
                     const std::vector<Cuda::Matrix>& codes) {
    using detail::BFloat;
    const Tensor<Cuda> x = random(rows, shape.in);
    const Tensor<Cuda> y = ctx_.tensor(rows, shape.out);
    const auto narrow_x = detail::gpu::pack_input<BFloat>(ctx_.backend(), {x}, dense[0]);
    const auto ours = [&](const Cuda::Matrix& weights) { ctx_(op::MatMul{}, y, x, weights, View<Cuda>()); };
    const double blas = seconds_each(dense, [&](const Cuda::Matrix& weights) {
      detail::gpu::gemm<BFloat>(ctx_.backend(), y, narrow_x, weights.dense_rows<BFloat>(), {});
    });
    const double bf16 = seconds_each(dense, ours);
    const double int4 = seconds_each(codes, ours);
    ctx_.backend().overlap_kernels(false);
    const double apart = seconds_each(codes, ours);
    ctx_.backend().overlap_kernels(true);
    const auto percent = [&](const Cuda::Matrix& weights, double seconds) {
      return 100.0 * static_cast<double>(weights.bytes()) / seconds / bandwidth_;
    };
    std::printf("%-8s %4ld %6ld %6ld | %9.1f | %8.1f %8.0f%% | %8.1f %8.0f%% %8.2fx | %.1f\n", shape.name, rows,
                shape.in, shape.out, 1e6 * blas, 1e6 * bf16, percent(dense[0], bf16), 1e6 * int4,
                percent(codes[0], int4), blas / int4, 1e6 * apart);
  }

  /// Causal attention counts half the operations.
  void print_attention(const AttentionCase& size) {
    const Index key_width = size.shape.heads * size.shape.head_dim;
    State<Cuda> state(ctx_, {size.shape}, {size.rows, size.rows});
    const Batch<Cuda> batch(ctx_, state, size.rows);
    const Tensor<Cuda> both = random(size.rows, 2 * key_width);
    ctx_(op::CacheWrite{}, batch.layer(0), both.slice_cols(0, key_width), both.slice_cols(key_width, key_width));
    const Tensor<Cuda> queries = random(size.rows, size.heads * size.shape.head_dim);
    const Tensor<Cuda> y = ctx_.tensor(size.rows, queries.cols());
    const op::Attend attend{3.0F / std::sqrt(static_cast<float>(size.shape.head_dim)), size.sight};
    const double seconds = seconds_each(
        std::vector{attend}, [&](op::Attend op) { ctx_(op, y, queries, batch.layer(0), DistanceBias<Cuda>()); });
    const bool causal = size.sight == Sight::causal;
    const double operations = (causal ? 2.0 : 4.0) * static_cast<double>(size.rows * y.size());
    std::printf("%-9s %5ld %5ld %8ld %9ld | %8.1f %8.0f\n", causal ? "causal" : "all", size.rows, size.heads,
                size.shape.heads, size.shape.head_dim, 1e6 * seconds, operations / seconds / 1e12);
  }

  Tensor<Cuda> random(Index rows, Index cols) { return ctx_.upload(bench::random_values(rows * cols), cols); }

  /// Enough of them that none is still in the cache when its turn comes again.
  std::vector<Cuda::Matrix> copies(const auto& source) {
    std::vector<Cuda::Matrix> matrices{{source, threads_}};
    while (std::ssize(matrices) * matrices[0].bytes() < cases_.weight_bytes) matrices.emplace_back(source, threads_);
    return matrices;
  }

  /// The median over replays of one graph that goes through all the items four times.
  double seconds_each(const auto& items, auto work) {
    const std::size_t calls = 4 * items.size();
    const auto step = [&] {
      for (std::size_t at = 0; at < calls; ++at) work(items[at % items.size()]);
    };
    step();
    Recording recording;
    ctx_.replay(recording, step);
    std::vector<double> samples(11);
    for (double& sample : samples) sample = bench::seconds(ctx_, [&] { ctx_.replay(recording, step); });
    return bench::quantile(samples, 0.5) / static_cast<double>(calls);
  }

  Context<Cuda> ctx_;
  ThreadPool threads_{0};
  const Cases& cases_;
  double bandwidth_;
};

}  // namespace

int main(int argc, char** argv) try {
  const bool quick = argc == 2 && std::string_view(argv[1]) == "--quick";
  if (argc > 1 && !quick) {
    std::fprintf(stderr, "usage: %s [--quick]\n", argv[0]);
    return 2;
  }
  Bench(quick ? kQuickCases : kCases).print();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
