#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/scope.hpp>

namespace lamina::detail {

/// The tensors of one linear, as the readers of quantised formats see them whatever the backend.
struct StoredModule {
  Binder& binder;
  std::string prefix;
  Index in = 0;
  Index out = 0;

  const Quantisation& quantisation() const { return binder.source().quantisation; }

  std::optional<TensorInfo> find(std::string_view name) const { return binder.find(join_key(prefix, name)); }

  WeightRef require(std::string_view name, const Shape& shape, const WeightSpec& spec = {}) const {
    return {binder, join_key(prefix, name), shape, spec};
  }

  /// A tensor of just this dtype.
  WeightRef require(std::string_view name, const Shape& shape, DType dtype) const {
    return require(name, shape, binder.require_exactly(join_key(prefix, name), {dtype, shape}));
  }

  /// Reports one fault, and keeps the module's other tensors out of the report.
  std::nullopt_t refuse(std::string_view name, const std::string& reason) const {
    binder.reject(join_key(prefix, name), reason);
    return give_up();
  }

  /// The same for a tensor that is not stored.
  std::nullopt_t miss(std::string_view name) const {
    require(name, {});
    return give_up();
  }

 private:
  std::nullopt_t give_up() const {
    for (const char* part : {"qweight", "qzeros", "scales", "g_idx", "weight", "weight_packed", "weight_scale",
                             "weight_scale_inv", "weight_zero_point", "weight_g_idx", "weight_shape"})
      binder.ignore(join_key(prefix, part));
    return std::nullopt;
  }
};

inline std::vector<std::int32_t> read_groups(const WeightRef& g_idx, Index groups) {
  std::vector<std::int32_t> group_of_col;
  for (const std::int64_t group : g_idx.read().integers()) {
    if (group < 0 || group >= groups)
      throw FileError(g_idx.key(), ": found group ", group, "; expected 0 to ", groups - 1);
    group_of_col.push_back(static_cast<std::int32_t>(group));
  }
  return group_of_col;
}

}  // namespace lamina::detail
