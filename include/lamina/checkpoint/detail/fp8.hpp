#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include <lamina/checkpoint/detail/scale_grid.hpp>

namespace lamina::detail {

constexpr bool is_fp8(DType dtype) { return dtype == DType::f8_e4m3 || dtype == DType::f8_e5m2; }

/// The value of each code. E5M2 is the high byte of an F16; E4M3 has no infinity, and one NaN of each sign.
inline std::array<float, 256> fp8_values(DType dtype) {
  std::array<float, 256> values{};
  for (unsigned code = 0; code < values.size(); ++code) {
    if (dtype == DType::f8_e5m2) {
      values[code] = to_float(Half{static_cast<std::uint16_t>(code << 8)});
    } else if ((code & 127U) == 127U) {
      values[code] = std::numeric_limits<float>::quiet_NaN();
    } else {
      // The same fields in an F16, whose exponent's bias is greater by 8.
      values[code] = 256.0F * to_float(Half{static_cast<std::uint16_t>((code & 128U) << 8 | (code & 127U) << 7)});
    }
  }
  return values;
}

/// Scales are floats, or bytes that hold an exponent plus 127.
inline std::vector<float> fp8_scales(const StoredTensor& stored) {
  if (is_weight_type(stored.dtype())) return stored.floats();
  std::vector<float> scales;
  for (const std::byte exponent : stored.bytes())
    scales.push_back(std::ldexp(1.0F, std::to_integer<int>(exponent) - 127));
  return scales;
}

/// Each code times its scale, in F32; in BF16 if the scales are powers of two, as nothing is then lost.
inline StoredTensor widen_fp8(const StoredTensor& codes, const std::vector<float>& scales, const ScaleGrid& grid,
                              ThreadPool& threads) {
  const bool narrow = std::ranges::all_of(scales, [](float scale) {
    int exponent = 0;
    return std::frexp(scale, &exponent) == 0.5F && std::abs(exponent) < 100;
  });
  const std::array<float, 256> values = fp8_values(codes.dtype());
  const Index in = codes.shape()[1];
  const auto widen_row = [&](Index row, auto* to, auto convert) {
    const std::byte* from = &codes.bytes()[row * in];
    for (Index block = 0, col = 0; block < grid.cols; ++block) {
      const float scale = scales[grid.at(row, block)];
      for (const Index end = std::min(in, col + grid.scheme.block_cols); col < end; ++col)
        to[row * in + col] = convert(values[std::to_integer<std::size_t>(from[col])] * scale);
    }
  };
  StoredTensor widened({narrow ? DType::bf16 : DType::f32, codes.shape()}, [&](std::span<std::byte> bytes) {
    threads.run(codes.shape()[0], [&](Index row, int /*thread*/) {
      if (narrow) return widen_row(row, reinterpret_cast<BFloat*>(bytes.data()), to_bfloat);
      widen_row(row, reinterpret_cast<float*>(bytes.data()), [](float value) { return value; });
    });
  });
  codes.release();
  return widened;
}

/// Requires the tensors of a module whose `weight` is FP8 or has scales. Gives what widens them, unless they are
/// refused.
inline std::optional<std::function<StoredTensor()>> bind_scaled_floats(const StoredModule& module) {
  using Layout = Quantisation::Layout;
  const Layout layout = module.quantisation().layout;
  const DType dtype = module.find("weight").value_or(TensorInfo{}).dtype;
  if (!is_fp8(dtype))
    return module.refuse("weight", concat("found ", name_of(dtype), " beside a scale, expected F8_E4M3 or F8_E5M2"));
  if (layout != Layout::fp8 && layout != Layout::compressed_tensors)
    return module.refuse("weight", concat("found ", name_of(dtype), ", and no quantization_config for FP8"));
  // In spite of its name, weight_scale_inv multiplies too.
  const char* name = layout == Layout::fp8 && !module.find("weight_scale") ? "weight_scale_inv" : "weight_scale";
  const std::optional<ScaleGrid> grid =
      find_grid(module, name, [](const Quantisation::Scheme& scheme) { return scheme.floats; });
  if (!grid) return std::nullopt;
  const TensorInfo stored = module.find(name).value_or(TensorInfo{});
  const bool exponents = stored.dtype == DType::f8_e8m0 || (stored.dtype == DType::u8 && layout == Layout::fp8);
  const WeightRef codes = module.require("weight", {module.out, module.in}, dtype);
  const WeightRef scales = module.require(name, stored.shape, {.any_dtype = exponents});
  return [codes, scales, grid = *grid, &binder = module.binder] {
    return widen_fp8(codes.read(), fp8_scales(scales.read()), grid, binder.threads());
  };
}

}  // namespace lamina::detail
