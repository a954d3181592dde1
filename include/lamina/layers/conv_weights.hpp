#pragma once

namespace lamina {

/// weight = g * v / |v|, folded in at load. The keys are `weight_g` and `weight_v`, or
/// `parametrizations.weight.original0` and `original1`; a plain `weight` is taken as already folded.
enum class WeightNorm {
  none,
  per_channel,  ///< One g for each index of the weight's first axis, as is PyTorch's default.
  per_tap,      ///< One g for each tap of the kernel.
};

}  // namespace lamina
