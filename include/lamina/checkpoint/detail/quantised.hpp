#pragma once

#include <functional>
#include <optional>
#include <string>

#include <lamina/checkpoint/scope.hpp>

namespace lamina::detail {

/// How a linear's weights are stored.
enum class Encoding { dense, integers, fp8 };

/// Goes by the module's keys alone. A module with only some of the keys of a format counts as one of that format.
Encoding encoding_of(const Binder& binder, const std::string& module);

/// Requires the tensors of a module of Encoding::integers. Only the second pass gives weights.
std::optional<GroupedWeights> bind_integers(Binder& binder, const std::string& module, Index in, Index out);

/// Requires the tensors of a module of Encoding::fp8. In the second pass, the result makes its exact weights, [out,
/// in].
std::function<StoredTensor()> bind_fp8(Binder& binder, const std::string& module, Index in, Index out);

/// Accepts the scales of the activations in and around a module, which lamina does not use but keeps in an export.
void bind_activation_scales(Binder& binder, const std::string& module);

/// Whether a module is stored without dense weights, in any of those formats or as lamina saved it.
bool is_quantised(const Binder& binder, const std::string& module);

template <Backend B>
bool is_quantised(const Scope<B>& at) {
  return is_quantised(binder_of(at), at.prefix());
}

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/detail/quantised.ipp>
#endif
