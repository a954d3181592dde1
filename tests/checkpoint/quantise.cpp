#include <set>

#include <lamina/backends/reference.hpp>
#include <lamina/checkpoint/detail/quantise.hpp>
#include <lamina/checkpoint/save.hpp>

#include "support/tiny_llama.hpp"

namespace lamina::test {
namespace {

/// The weights of a linear, [in, out].
template <Backend B = Cpu>
std::vector<float> weights_in(const TensorMap& tensors, const Shape& shape, const LoadOptions& options = {}) {
  const Index in = shape[1];
  std::vector<float> identity(in * in);
  for (Index at = 0; at < in; ++at) identity[at * in + at] = 1.0F;
  Context<B> ctx({Precision::exact, 1});
  const auto layer = load<Linear<B>>({.tensors = tensors}, LinearOptions{in, shape[0]}, options);
  return ctx.download(layer(ctx, ctx.upload(identity, in)));
}

template <Backend B = Cpu>
std::vector<float> weights_as(WeightFormat format, const StoredTensor& dense) {
  return weights_in<B>({{"weight", dense}}, dense.shape(), {.weights = format});
}

TensorMap saved_as(WeightFormat format, const StoredTensor& dense, int threads = 1) {
  const LinearOptions sizes{dense.shape()[1], dense.shape()[0]};
  return export_weights<Linear<Reference>>({.tensors = {{"weight", dense}}}, sizes,
                                           {.weights = format, .threads = threads});
}

/// Every 32nd column is 20 times as large as the others.
StoredTensor with_large_columns(Index rows, Index cols) {
  std::vector<float> values = random_values(rows * cols);
  for (Index at = 0; at < rows * cols; ++at) values[at] *= at % cols % 32 == 5 ? 20.0F : 1.0F;
  return {{rows, cols}, values};
}

/// A backend written before there were column scales.
struct Older : detail::HostBackend {
  struct Matrix : Reference::Matrix {
    static constexpr bool kColumnScales = false;
    using Reference::Matrix::Matrix;
  };

  explicit Older(const ContextOptions& /*options*/) {}
};

struct OlderLayer {
  Older::Matrix matrix;

  OlderLayer(const Scope<Older>& at, const Shape& shape) : matrix(at.matrix("weight", shape[0], shape[1])) {}
};

struct Pair {
  Linear<Cpu> plain;
  Linear<Cpu> delicate;

  Pair(const Scope<Cpu>& at, const LinearOptions& options)
      : plain(at / "plain", options), delicate((at / "delicate").sensitive(), options) {}
};

}  // namespace

TEST_CASE("rounding errors are those of the bit width, at any shape") {
  for (const Shape& shape : {Shape{1, 1}, {3, 31}, {70, 161}, {64, 256}}) {
    const StoredTensor dense(shape, random_values(shape[0] * shape[1]));
    const std::vector<float> exact = weights_as(WeightFormat::stored, dense);
    // Within a step of a scale fitted to values below 1, or half a BF16 step.
    CHECK(max_difference(weights_as(WeightFormat::int8, dense), exact) <= 1.1 / 128);
    CHECK(max_difference(weights_as(WeightFormat::int4, dense), exact) <= 1.0 / 7);
    CHECK(max_difference(weights_as(WeightFormat::bf16, dense), exact) <= 0x1p-9);
  }
  const StoredTensor zeros({2, 40}, std::vector<float>(80));
  CHECK(weights_as(WeightFormat::int4, zeros) == std::vector<float>(80));
  for (const float bad : {HUGE_VALF, std::nanf(""), 1e30F}) {
    check_error<FileError>([&] { weights_as(WeightFormat::int4, StoredTensor({1, 2}, std::vector{1.0F, bad})); },
                           {"weight", "cannot quantise"});
  }
}

TEST_CASE("at 4 bits a large column does not cost the small ones their precision") {
  const StoredTensor dense = with_large_columns(192, 70);
  const std::vector<float> exact = weights_as(WeightFormat::stored, dense);
  const std::vector<float> rounded = weights_as(WeightFormat::int4, dense);
  const auto column = [](const std::vector<float>& all, Index col) { return std::span(all).subspan(col * 192, 192); };
  // Without column scales a step would be over 1, and the small weights would be lost whole.
  for (Index col = 0; col < 70; ++col)
    CHECK(max_difference(column(rounded, col), column(exact, col)) <= (col % 32 == 5 ? 20.0 : 1.0) / 6);
  CHECK(weights_as<Reference>(WeightFormat::int4, dense) == rounded);
}

TEST_CASE("columns and rows that are zero or tiny survive the balancing") {
  std::vector<float> values = random_values(160 * 40);
  for (Index at = 0; at < std::ssize(values); ++at) {
    const Index col = at % 40;
    values[at] = col == 0 || at < 40 ? 0.0F : col == 2 ? values[at] * 1e-30F : values[at];
  }
  const StoredTensor dense({160, 40}, values);
  CHECK(max_difference(weights_as(WeightFormat::int4, dense), weights_as(WeightFormat::stored, dense)) <= 1.0 / 6);
  CHECK(weights_as(WeightFormat::int4, StoredTensor({160, 1}, std::vector<float>(160))) == std::vector<float>(160));
  values[99] = std::nanf("");
  check_error<FileError>([&] { weights_as(WeightFormat::int4, StoredTensor({160, 40}, values)); },
                         {"weight", "cannot quantise"});
}

TEST_CASE("a column's scale follows its spread and not its mean, down to an eighth of its size") {
  std::vector<float> values = random_values(1000 * 256);
  for (Index row = 0; row < 1000; ++row) {
    values[row * 256] += 3.0F;
    values[row * 256 + 1] *= 3.0F;
    values[row * 256 + 2] = 0.5F;
  }
  ThreadPool threads(1);
  const std::vector<float> scales = detail::balance_columns(StoredTensor({1000, 256}, values), threads);
  CHECK(std::abs(scales[0] - 1.0F) <= 0.1F);
  CHECK(std::abs(scales[1] - 3.0F) <= 0.3F);
  CHECK(std::abs(scales[2] - 0.5F / 8 * std::sqrt(3.0F)) <= 0.01F);  // The others' deviation is 1 / sqrt(3).
}

TEST_CASE("int4 takes 4.6 bits a weight at most") {
  for (const Index rows : {64, 159, 160, 192, 1024}) {
    Index bytes = 0;
    for (const auto& [key, tensor] : saved_as(WeightFormat::int4, with_large_columns(rows, 64)))
      bytes += tensor.info().bytes();
    CHECK(bytes * 80 <= 46 * rows * 64);
    CHECK((bytes * 16 > 9 * rows * 64) == (rows >= 160));
  }
}

TEST_CASE("a saved matrix is the one that loading gives, at any shape and with any threads") {
  for (const Shape& shape : {Shape{1, 1}, {3, 31}, {70, 161}, {200, 77}, {256, 128}}) {
    const StoredTensor dense = with_large_columns(shape[0], shape[1]);
    for (const WeightFormat format : {WeightFormat::int4, WeightFormat::int8, WeightFormat::bf16}) {
      const TensorMap saved = saved_as(format, dense);
      CHECK(!saved.contains("weight"));
      CHECK(weights_in(saved, shape) == weights_as(format, dense));
      CHECK(weights_in<Reference>(saved, shape, {.weights = format}) == weights_as(format, dense));
      for (const auto& [key, tensor] : saved_as(format, dense, 3))
        CHECK(std::ranges::equal(tensor.bytes(), saved.at(key).bytes()));
    }
  }
}

TEST_CASE("every compiler and processor saves the same bytes") {
  Dice dice(1);
  std::vector<float> values;
  for (Index at = 0; at < 300 * 200; ++at)
    values.push_back(static_cast<float>(dice.between(-999, 999) * (1 + at % 200 % 7)) / 4096);
  const auto digest = [&](WeightFormat format) {
    std::uint32_t sum = 0;
    for (const auto& [key, tensor] : saved_as(format, StoredTensor({300, 200}, values))) {
      for (const std::byte byte : tensor.bytes()) sum = sum * 31 + std::to_integer<std::uint32_t>(byte);
    }
    return sum;
  };
  CHECK(digest(WeightFormat::int4) == 1085179746);
  CHECK(digest(WeightFormat::int8) == 4096696570);
}

TEST_CASE("a saved matrix keeps its format, with a notice, and must have the layer's shape") {
  const StoredTensor dense = with_large_columns(160, 64);
  const TensorMap saved = saved_as(WeightFormat::int4, dense);
  std::string notices;
  const LoadOptions as_int8{.weights = WeightFormat::int8, .notice = [&](std::string_view text) { notices += text; }};
  CHECK(weights_in(saved, dense.shape(), as_int8) == weights_as(WeightFormat::int4, dense));
  CHECK(notices.find("weight") != std::string::npos);
  check_error<Error>([&] { weights_in(saved, {160, 63}); }, {"weight"});
  for (const auto& [key, tensor] : saved) {
    TensorMap damaged = saved;
    damaged.erase(key);
    check_error<Error>([&] { weights_in(damaged, dense.shape()); }, {"weight"});
  }
}

/// It requires its weight, and reads it only if asked to.
struct RawWeight {
  RawWeight(const Scope<Cpu>& at, bool reads) {
    const auto weight = at.require("weight", {160, 64});
    if (reads) at.build_table([&] { return weight.read(); });
  }
};

TEST_CASE("an export keeps what a model only requires, and the original of a saved matrix cannot be read") {
  const StoredTensor dense = with_large_columns(160, 64);
  const TensorMap exported = export_weights<RawWeight>({.tensors = {{"weight", dense}}}, false);
  CHECK(exported.at("weight").floats() == dense.floats());
  const WeightSource saved{.tensors = saved_as(WeightFormat::int4, dense)};
  check_error<FileError>([&] { load<RawWeight>(saved, true, {.allow_unused = true}); }, {"weight", "only quantised"});
}

TEST_CASE("a backend that takes no column scales is given none") {
  const StoredTensor dense = with_large_columns(160, 32);
  const auto layer = load<OlderLayer>({.tensors = {{"weight", dense}}}, dense.shape(), {.weights = WeightFormat::int4});
  std::vector<float> row(32);
  layer.matrix.read_row(0, row);
  CHECK(std::set(row.begin(), row.end()).size() <= 16);
  check_error<Error>([&] { load<OlderLayer>({.tensors = saved_as(WeightFormat::int4, dense)}, dense.shape()); },
                     {"kColumnScales"});
}

TEST_CASE("a model exempts layers, and the caller's rules come first") {
  const auto bits_a_weight = [](const LoadOptions& options) {
    const auto pair = load<Pair>(random_weights({.dtype = DType::f32}), LinearOptions{256, 128}, options);
    return std::pair(static_cast<double>(pair.plain.matrix().bytes()) / 4096,
                     static_cast<double>(pair.delicate.matrix().bytes()) / 4096);
  };
  CHECK(bits_a_weight({.weights = WeightFormat::int4}) == std::pair(4.5, 32.0));
  CHECK(bits_a_weight({WeightFormat::int4, {{"pl*", WeightFormat::int8}, {"*.weight", WeightFormat::bf16}}}) ==
        std::pair(8.5, 16.0));
  check_error<InputError>([&] { bits_a_weight({.weight_rules = {{"plain", WeightFormat::int8}}}); },
                          {"\"plain\" matches no matrix", "delicate.weight"});
}

}  // namespace lamina::test
