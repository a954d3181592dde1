#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include <lamina/checkpoint/detail/stored_module.hpp>

namespace lamina::detail {

/// The scales of a linear as a grid over its [out, in] weights: by tensor, channel, group or block. The last block in
/// each direction may be short.
struct ScaleGrid {
  Index rows = 0;
  Index cols = 0;
  Quantisation::Scheme scheme;  ///< With the real size of a block.

  /// The place in the grid of an output's scale for a column of blocks.
  Index at(Index output, Index col) const { return output / scheme.block_rows * cols + col; }
};

/// Finds the config's scheme that has the grid of the stored tensor `name`, among those that `suits` the codes.
/// Refuses the module if there is none, or if two would give different weights.
inline std::optional<ScaleGrid> find_grid(const StoredModule& module, std::string_view name,
                                          FunctionRef<bool(const Quantisation::Scheme&)> suits) {
  const std::optional<TensorInfo> scales = module.find(name);
  if (!scales) return module.miss(name);
  const Shape& shape = scales->shape;
  const Index rows = shape.empty() ? 1 : shape[0];
  const Index cols = shape.size() < 2 ? 1 : shape[1];
  const bool is_grid = shape.size() <= 2 && rows > 0 && cols > 0;
  const auto within = [](Index block, Index whole) { return block <= 0 ? whole : std::min(block, whole); };
  std::optional<Quantisation::Scheme> found;
  for (Quantisation::Scheme scheme : module.quantisation().schemes) {
    scheme.block_rows = within(scheme.block_rows, module.out);
    scheme.block_cols = within(scheme.block_cols, module.in);
    if (!is_grid || !suits(scheme) || ceil_div(module.out, scheme.block_rows) != rows ||
        ceil_div(module.in, scheme.block_cols) != cols)
      continue;
    if (found) {
      // Zero points and groups are used if they are stored, so these two only say what must be.
      scheme.symmetric = found->symmetric = scheme.symmetric || found->symmetric;
      scheme.act_order = found->act_order = scheme.act_order && found->act_order;
      if (scheme != *found) return module.refuse(name, "two schemes of the config fit it, and give different weights");
    }
    found = scheme;
  }
  // transformers takes any grid that divides FP8 weights evenly.
  const bool is_fp8 = module.quantisation().layout == Quantisation::Layout::fp8;
  if (!found && is_grid && is_fp8 && module.out % rows == 0 && module.in % cols == 0) {
    found = {.floats = true, .block_rows = module.out / rows, .block_cols = module.in / cols};
  }
  if (found) return ScaleGrid{rows, cols, *found};
  return module.refuse(name, concat("no scheme of the quantization_config has scales of ", describe(shape),
                                    " for the stored codes of ", describe({module.out, module.in}), " weights"));
}

}  // namespace lamina::detail
