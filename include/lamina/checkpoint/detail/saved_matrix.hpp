#pragma once

#include <optional>
#include <string>

#include <lamina/checkpoint/detail/binder.hpp>
#include <lamina/core/grouped_weights.hpp>

namespace lamina::detail {

/// A matrix on its way to a backend.
struct HeldWeights {
  StoredTensor dense;                     ///< Beside `grouped`, what that reads from.
  std::optional<GroupedWeights> grouped;  ///< If it is held as integers.
};

/// The parts of a matrix in a checkpoint that lamina has quantised.
struct SavedMatrix {
  std::string stem;  ///< Of their keys.
  WeightFormat format = WeightFormat::stored;
  Shape shape;
  bool column_scales = false;

  /// Requires the parts if there are any. An empty `expected` stands for any shape.
  static std::optional<SavedMatrix> bind(Binder& binder, const std::string& stem, const Shape& expected);

  HeldWeights read(Binder& binder) const;

  /// The parts of weights that detail::quantise or narrow_to_bf16 gave.
  static TensorMap parts_of(const HeldWeights& weights, const std::string& stem, ThreadPool& threads);
};

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/detail/saved_matrix.ipp>
#endif
