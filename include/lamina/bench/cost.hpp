#pragma once

#include <string>

#include <lamina/checkpoint/bind_report.hpp>
#include <lamina/checkpoint/detail/saved_keys.hpp>
#include <lamina/checkpoint/load_options.hpp>

namespace lamina::bench {

/// An amount of work: the bytes moved, and the floating-point operations.
struct Cost {
  double bytes = 0.0;
  double flops = 0.0;
};

/// The bytes that a bound tensor takes once loaded in `format`, and the operations that it costs one row: two a weight.
inline Cost cost_of(const BindReport::Binding& binding, WeightFormat format, int gptq_bits = 0) {
  const TensorInfo& info = binding.info;
  const auto size = static_cast<double>(info.size());
  Cost cost{static_cast<double>(info.bytes())};
  if (binding.key.ends_with("qweight") && gptq_bits != 0) cost.flops = 2 * size * 32 / gptq_bits;
  const bool fp8 = info.dtype == DType::f8_e4m3 || info.dtype == DType::f8_e5m2;
  const bool scales = binding.key.ends_with("scales") || binding.key.find(".weight_scale") != std::string::npos;
  if (scales || detail::saved_key::version_in(binding.key) || !(fp8 || detail::is_weight_type(info.dtype))) return cost;
  cost.flops = 2 * size;
  if (fp8) cost.bytes = 4 * size;  // It is widened as it loads.
  if (info.shape.size() >= 2 && format != WeightFormat::stored) {
    cost.bytes = size * (format == WeightFormat::bf16 ? 16 : format == WeightFormat::int8 ? 8.5 : 4.5) / 8;
  }
  return cost;
}

}  // namespace lamina::bench
