#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include <lamina/backends/cuda/detail/matrix.hpp>
#include <lamina/core/detail/fused_ops.hpp>

namespace lamina::detail::gpu {

/// One projection of one expert, as a kernel finds it.
struct ExpertMap {
  Codes codes;
  const void* dense = nullptr;
  const float* bias = nullptr;
};

/// One projection of every expert, in device memory. The experts own the weights. It is empty unless one kernel serves
/// them all.
class ExpertMaps {
 public:
  ExpertMaps() = default;

  explicit ExpertMaps(std::span<const BasicAffineMap<DeviceMemory, Matrix>> maps) {
    const auto alike = [&](const auto& map) {
      const Matrix& first = *maps[0].matrix;
      return map.matrix->rows() != 0 && map.matrix->dtype() == first.dtype() &&
             map.matrix->codes().bits == first.codes().bits;
    };
    if (maps.empty() || !std::ranges::all_of(maps, alike)) return;
    layout_ = *maps[0].matrix;
    std::vector<ExpertMap> entries;
    for (const auto& [matrix, bias] : maps) {
      entries.push_back({matrix->codes(), matrix->dense_rows<std::byte>().data, rows_of(bias).data});
    }
    table_ = std::make_shared<DeviceTensor<ExpertMap>>(1, std::ssize(entries));
    DeviceMemory::copy_from_host(table_->data(), entries.data(), entries.size() * sizeof(ExpertMap));
  }

  bool empty() const { return table_ == nullptr; }
  Index count() const { return table_->cols(); }
  const ExpertMap* table() const { return table_->data(); }

  /// The first expert's matrix, whose sizes and type all have.
  const Matrix& layout() const { return layout_; }

 private:
  Matrix layout_;
  std::shared_ptr<DeviceTensor<ExpertMap>> table_;
};

}  // namespace lamina::detail::gpu
