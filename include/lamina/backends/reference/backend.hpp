#pragma once

#include <memory>
#include <span>
#include <vector>

#include <Eigen/Core>

#include <lamina/backends/detail/host.hpp>
#include <lamina/core/backend.hpp>

static_assert(EIGEN_VERSION_AT_LEAST(3, 4, 0), "lamina needs Eigen 3.4 or later");

namespace lamina {
namespace detail::reference {

using Row = Eigen::Array<float, 1, Eigen::Dynamic>;

inline Eigen::Map<Row> array(std::span<float> values) { return {values.data(), std::ssize(values)}; }
inline Eigen::Map<const Row> array(std::span<const float> values) { return {values.data(), std::ssize(values)}; }

/// Keeps weights as they came, and widens one row at a time.
class Matrix {
 public:
  static constexpr bool kColumnScales = true;

  Matrix() = default;
  Matrix(const StoredTensor& dense, ThreadPool& /*threads*/)
      : rows_(dense.shape().at(0)), cols_(dense.shape().at(1)), dense_(dense) {}

  Matrix(const GroupedWeights& weights, ThreadPool& threads)
      : rows_(weights.rows), cols_(weights.cols()), grouped_(std::make_shared<Grouped>()) {
    grouped_->group_of_col = weights.group_of_col;
    grouped_->column_scales = weights.column_scales;
    grouped_->tiles.resize(ceil_div(rows_, CodeTile::kOutputs));
    weights.for_each_tile(
        threads, [&](const CodeTile& tile) { grouped_->tiles[tile.first_output / CodeTile::kOutputs] = tile; });
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index bytes() const { return grouped_ ? rows_ * cols_ : dense_.info().bytes(); }
  bool dense() const { return grouped_ == nullptr; }

  void read_row(Index row, std::span<float> out) const {
    if (dense()) return dense_.read(row * cols_, out);
    const CodeTile& tile = grouped_->tiles[row / CodeTile::kOutputs];
    const Index lane = row % CodeTile::kOutputs;
    for (Index col = 0; col < cols_; ++col) {
      const Index group = grouped_->group_of_col[col] * CodeTile::kOutputs + lane;
      out[col] =
          tile.scales[group] * static_cast<float>(tile.codes[col * CodeTile::kOutputs + lane] - tile.zeros[group]);
    }
    if (!grouped_->column_scales.empty()) array(out) *= array(std::span(grouped_->column_scales));
  }

 private:
  struct Grouped {
    std::vector<std::int32_t> group_of_col;
    std::vector<float> column_scales;
    std::vector<CodeTile> tiles;
  };

  Index rows_ = 0;
  Index cols_ = 0;
  StoredTensor dense_;
  std::shared_ptr<Grouped> grouped_;
};

}  // namespace detail::reference

/// Defines what each operation means, in plain Eigen expressions on one thread. It is the oracle of the tests.
/// Activations are float32 in both precisions.
class Reference : public detail::HostBackend {
 public:
  using Matrix = detail::reference::Matrix;
  static constexpr bool kInt8Cache = true;

  explicit Reference(const ContextOptions& /*options*/) {}
};

template <>
inline constexpr CacheOrder kCacheOrder<Reference> = CacheOrder::by_position;

}  // namespace lamina
