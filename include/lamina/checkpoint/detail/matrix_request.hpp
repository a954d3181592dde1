#pragma once

#include <optional>
#include <string>

#include <lamina/checkpoint/detail/saved_matrix.hpp>

namespace lamina::detail {

/// One matrix that a layer asks for: the format that it will have, and whether it is made or was saved.
struct MatrixRequest {
  std::string key;
  WeightFormat format = WeightFormat::stored;
  bool column_scales = false;  ///< The backend takes GroupedWeights::column_scales.
  Index ordinal = 0;           ///< Among the matrices of the key.
  std::optional<SavedMatrix> saved;

  /// For a matrix that may be quantised. `shape` is empty unless it is the tensor of `key` itself.
  static MatrixRequest plan(Binder& binder, const std::string& key, const Shape& shape, bool sensitive, bool edited,
                            bool column_scales);

  /// Calls `make` unless the matrix was saved. An export takes the result, and the layer gets nothing.
  std::optional<HeldWeights> obtain(Binder& binder, FunctionRef<StoredTensor()> make) const;
};

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/detail/matrix_request.ipp>
#endif
