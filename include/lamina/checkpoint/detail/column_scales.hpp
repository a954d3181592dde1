#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include <lamina/core/detail/wide_vectors.hpp>
#include <lamina/core/stored_tensor.hpp>
#include <lamina/core/thread_pool.hpp>

namespace lamina::detail {

/// Finds a scale for each column of a matrix, by dividing rows and columns in turn by their standard deviations.
/// Without those, one large column sets the step of its whole group. A column's mean must not count: output layers have
/// such columns where the input is largest, and a large scale would magnify their rounding errors.
/// Every sum has a fixed order, so the result depends on neither the processor nor the threads.
class ColumnBalancer {
 public:
  explicit ColumnBalancer(const StoredTensor& dense)
      : dense_(dense), rows_(dense.shape()[0]), cols_(dense.shape()[1]), inverse_(round_up(cols_, kRun)) {
    std::fill_n(inverse_.begin(), cols_, 1.0F);
  }

  /// F16 values whose mean is near 1.
  std::vector<float> scales(ThreadPool& threads) {
    std::vector<float> found(cols_);
    std::vector<Sums> parts(kParts);
    for (int round = 0; round < kRounds; ++round) {
      threads.run(kParts, [&](Index part, int /*thread*/) { sum_rows(part, parts[part]); });
      with_wide_vectors([&] { rescale(parts, found); });
    }
    return found;
  }

 private:
  static constexpr int kRounds = 3;
  static constexpr Index kParts = 16;
  static constexpr Index kRun = 32;
  static constexpr float kRange = 64.0F;  ///< No scale is further than this factor from the mean.

  /// Of a run of rows or of columns.
  struct Moments {
    std::array<float, kRun> sums{};
    std::array<float, kRun> squares{};

    void add(const float* values, auto factor_of) {
      LAMINA_UNFUSED
      std::array<float, kRun> scaled;
      for (Index at = 0; at < kRun; ++at) scaled[at] = values[at] * factor_of(at);
      for (Index at = 0; at < kRun; ++at) {
        sums[at] += scaled[at];
        squares[at] += scaled[at] * scaled[at];
      }
    }
  };
  using Sums = std::vector<Moments>;

  /// Values that are nearly constant would have next to none, so it is at least an eighth of their root mean square.
  static float deviation(float sum, float squares, Index count) {
    LAMINA_UNFUSED
    const float mean = sum / static_cast<float>(count);
    const float mean_square = squares / static_cast<float>(count);
    const float found = std::sqrt(std::max(mean_square - mean * mean, mean_square / 64));
    return found > 1e-18F && found < 1e18F ? found : 0.0F;
  }

  /// Sums each column over a part of the rows, each of them divided by its deviation under the present scales.
  void sum_rows(Index part, Sums& columns) const {
    const Index runs = std::ssize(inverse_) / kRun;
    columns.assign(runs, {});
    std::vector<float> row(inverse_.size());
    for (Index index = rows_ * part / kParts; index < rows_ * (part + 1) / kParts; ++index) {
      dense_.read(index * cols_, std::span(row).first(cols_));
      with_wide_vectors([&] {
        Moments own;
        for (Index col = 0; col < cols_; col += kRun) own.add(&row[col], [&](Index at) { return inverse_[col + at]; });
        const auto total = [](const auto& lanes) { return std::accumulate(lanes.begin(), lanes.end(), 0.0F); };
        const float size = deviation(total(own.sums), total(own.squares), cols_);
        if (size == 0.0F) return;
        const auto factor = [inverse = 1.0F / size](Index /*at*/) { return inverse; };
        for (Index run = 0; run < runs; ++run) columns[run].add(&row[run * kRun], factor);
      });
    }
  }

  void rescale(const std::vector<Sums>& parts, std::vector<float>& found) {
    for (Index col = 0; col < cols_; ++col) {
      float sum = 0.0F;
      float squares = 0.0F;
      for (const Sums& part : parts) {
        sum += part[col / kRun].sums[col % kRun];
        squares += part[col / kRun].squares[col % kRun];
      }
      found[col] = deviation(sum, squares, rows_);
    }
    const float mean = std::accumulate(found.begin(), found.end(), 0.0F) / static_cast<float>(cols_);
    for (Index col = 0; col < cols_; ++col) {
      found[col] = found[col] == 0.0F ? 1.0F : to_float(to_half(std::clamp(found[col] / mean, 1 / kRange, kRange)));
      inverse_[col] = 1.0F / found[col];
    }
  }

  const StoredTensor& dense_;
  Index rows_;
  Index cols_;
  std::vector<float> inverse_;  ///< Of the scales, and then zeros up to a whole run.
};

}  // namespace lamina::detail
