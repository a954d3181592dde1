#pragma once

#include <string_view>

#include <lamina/checkpoint/detail/compressed_integers.hpp>
#include <lamina/checkpoint/detail/fp8.hpp>
#include <lamina/checkpoint/detail/gptq.hpp>
#include <lamina/checkpoint/detail/quantised.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

LAMINA_BODY Encoding encoding_of(const Binder& binder, const std::string& module) {
  const auto find = [&](std::string_view name) { return binder.find(join_key(module, name)); };
  if (find("qweight") || find("weight_packed")) return Encoding::integers;
  const std::optional<TensorInfo> weight = find("weight");
  if (!weight) return find("qzeros") || find("weight_shape") ? Encoding::integers : Encoding::dense;
  if (weight->dtype == DType::i8 && !find("weight_scale_inv")) return Encoding::integers;
  return is_fp8(weight->dtype) || find("weight_scale") || find("weight_scale_inv") ? Encoding::fp8 : Encoding::dense;
}

LAMINA_BODY std::optional<GroupedWeights> bind_integers(Binder& binder, const std::string& module, Index in,
                                                        Index out) {
  const StoredModule stored{binder, module, in, out};
  const char* codes = nullptr;
  for (const char* name : {"qweight", "weight_packed", "weight"}) {
    if (!stored.find(name)) continue;
    if (codes != nullptr) return stored.refuse(name, concat("the module stores ", codes, " too"));
    codes = name;
  }
  if (codes == nullptr) return stored.miss(stored.find("qzeros") ? "qweight" : "weight_packed");
  if (!stored.find("qweight")) return bind_compressed_integers(stored);
  return stored.quantisation().layout == Quantisation::Layout::awq ? bind_awq(stored) : bind_gptq(stored);
}

LAMINA_BODY std::function<StoredTensor()> bind_fp8(Binder& binder, const std::string& module, Index in, Index out) {
  return bind_scaled_floats({binder, module, in, out}).value_or(nullptr);
}

LAMINA_BODY bool is_quantised(const Binder& binder, const std::string& module) {
  return encoding_of(binder, module) != Encoding::dense || binder.is_replaced(join_key(module, "weight"));
}

LAMINA_BODY void bind_activation_scales(Binder& binder, const std::string& module) {
  const Quantisation::Layout layout = binder.source().quantisation.layout;
  if (layout != Quantisation::Layout::fp8 && layout != Quantisation::Layout::compressed_tensors) return;
  // Those of the KV cache belong to the attention around the module.
  for (std::string owner = module;; owner.resize(owner.find('.') == std::string::npos ? 0 : owner.rfind('.'))) {
    for (const char* name :
         {"activation_scale", "input_scale", "input_scale_ub", "input_zero_point", "output_scale", "output_zero_point",
          "q_scale", "k_scale", "v_scale", "kv_scale", "q_zero_point", "k_zero_point", "v_zero_point"}) {
      const std::optional<TensorInfo> found = binder.find(join_key(owner, name));
      if (!found) continue;
      const WeightRef scale(binder, join_key(owner, name), found->shape, {.any_dtype = true});
      if (binder.reading()) scale.read();
    }
    if (owner.size() <= binder.options().prefix.size()) break;
  }
}

}  // namespace lamina::detail
