#pragma once

#include <cmath>
#include <vector>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/layers/detail/conv_weight.hpp>

namespace lamina::detail {

LAMINA_BODY StoredTensor ConvWeight::read() const {
  StoredTensor direction = direction_.read();
  if (!length_) return direction;
  std::vector<float> values = direction.floats();
  const std::vector<float> lengths = length_->read().floats();
  const std::size_t run = norm_ == WeightNorm::per_tap ? 1 : values.size() / lengths.size();
  const auto for_each_value = [&](auto visit) {
    for (std::size_t at = 0, part = 0; at < values.size(); part = part + 1 == lengths.size() ? 0 : part + 1) {
      for (const std::size_t end = at + run; at < end; ++at) visit(values[at], part);
    }
  };
  std::vector<double> factors(lengths.size());
  for_each_value([&](double value, std::size_t part) { factors[part] += value * value; });
  for (std::size_t part = 0; part < factors.size(); ++part) {
    if (factors[part] == 0.0) throw FileError(direction_.key(), ": slice ", part, " is all zeros and has no norm");
    factors[part] = lengths[part] / std::sqrt(factors[part]);
  }
  for_each_value([&](float& value, std::size_t part) { value = static_cast<float>(value * factors[part]); });
  direction.release();
  return {direction.shape(), values};
}

}  // namespace lamina::detail
