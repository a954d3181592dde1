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

/// Finds a scale for each column of a matrix, by dividing rows and columns in turn by their root mean squares.
/// Without those, one large column sets the step of its whole group. Every sum has a fixed order, so the result depends
/// on neither the processor nor the threads.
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
  static constexpr int kRounds = 8;
  static constexpr Index kParts = 16;
  static constexpr Index kRun = 32;
  static constexpr float kRange = 64.0F;  ///< No scale is further than this factor from the mean.

  /// Sums of squares, for a run of columns.
  struct Run {
    std::array<float, kRun> squares{};

    void add(const float* values, auto factor_of) {
      LAMINA_UNFUSED
      std::array<float, kRun> scaled;
      for (Index at = 0; at < kRun; ++at) scaled[at] = values[at] * factor_of(at);
      for (Index at = 0; at < kRun; ++at) squares[at] += scaled[at] * scaled[at];
    }
  };
  using Sums = std::vector<Run>;

  /// Zero where it is too small or too large to divide by.
  static float root_mean(float squares, Index count) {
    const float found = std::sqrt(squares / static_cast<float>(count));
    return found > 1e-18F && found < 1e18F ? found : 0.0F;
  }

  /// Sums each column over a part of the rows, each of them divided by its size under the present scales.
  void sum_rows(Index part, Sums& columns) const {
    const Index runs = std::ssize(inverse_) / kRun;
    columns.assign(runs, {});
    std::vector<float> row(inverse_.size());
    for (Index index = rows_ * part / kParts; index < rows_ * (part + 1) / kParts; ++index) {
      dense_.read(index * cols_, std::span(row).first(cols_));
      with_wide_vectors([&] {
        Run own;
        for (Index col = 0; col < cols_; col += kRun) own.add(&row[col], [&](Index at) { return inverse_[col + at]; });
        const float size = root_mean(std::accumulate(own.squares.begin(), own.squares.end(), 0.0F), cols_);
        if (size == 0.0F) return;
        const auto factor = [inverse = 1.0F / size](Index /*at*/) { return inverse; };
        for (Index run = 0; run < runs; ++run) columns[run].add(&row[run * kRun], factor);
      });
    }
  }

  void rescale(const std::vector<Sums>& parts, std::vector<float>& found) {
    for (Index col = 0; col < cols_; ++col) {
      float squares = 0.0F;
      for (const Sums& part : parts) squares += part[col / kRun].squares[col % kRun];
      found[col] = root_mean(squares, rows_);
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
