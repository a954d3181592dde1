#pragma once

#include <algorithm>
#include <cmath>
#include <set>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/strings.hpp>
#include <lamina/observe/diff.hpp>

namespace lamina {
namespace detail {

/// A trace's layers in running order; nothing for another file.
inline std::vector<std::string> running_order(const TensorFile& file) {
  const auto field = [&](const char* name) { return file.metadata.contains(name) ? file.metadata.at(name) : ""; };
  if (field("lamina_format") != "trace") return {};
  if (field("lamina_format_version") != Trace::kFormatVersion) {
    throw FileError("a trace has format version \"", field("lamina_format_version"), "\"; this release reads ",
                    Trace::kFormatVersion);
  }
  std::vector<std::string> order;
  for (const Json& name : parse_json(field("order"), "a trace's order")) {
    if (name.is_string()) order.push_back(name.get<std::string>());
  }
  return order;
}

template <class T>
void measure_difference(TensorDifference& result, const std::vector<T>& first, const std::vector<T>& second) {
  for (std::size_t at = 0; at < first.size(); ++at) {
    const auto a = static_cast<double>(first[at]);
    const auto b = static_cast<double>(second[at]);
    if (std::isfinite(a)) result.scale = std::max(result.scale, std::abs(a));
    if (first[at] == second[at] || (std::isnan(a) && std::isnan(b))) continue;
    result.largest =
        std::max({result.largest, result.integers ? 1.0 : 0.0, std::isfinite(a - b) ? std::abs(a - b) : HUGE_VAL});
  }
}

inline TensorDifference difference_of(const std::string& name, const StoredTensor& first, const StoredTensor& second) {
  const auto squeezed = [](Shape shape) { return std::erase(shape, 1), shape; };
  const auto whole = [](const StoredTensor& tensor) {
    return tensor.dtype() == DType::i32 || tensor.dtype() == DType::i64;
  };
  TensorDifference result{.name = name, .integers = !is_weight_type(first.dtype())};
  if (squeezed(first.shape()) != squeezed(second.shape())) {
    result.comparable = false;
  } else if (is_weight_type(first.dtype()) && is_weight_type(second.dtype())) {
    measure_difference(result, first.floats(), second.floats());
  } else if (whole(first) && whole(second)) {
    measure_difference(result, first.integers(), second.integers());
  } else {
    result.comparable = first.dtype() == second.dtype();
    result.largest = std::ranges::equal(first.bytes(), second.bytes()) ? 0.0 : HUGE_VAL;
  }
  return result;
}

}  // namespace detail

LAMINA_BODY TensorFile with_renamed(const TensorFile& file, std::string_view from, std::string_view to) {
  const auto has_text = [&](const auto& named) { return detail::contains(named.first, from); };
  if (from.empty() || std::ranges::none_of(file.tensors, has_text))
    throw InputError("no tensor has \"", from, "\" in its name");
  TensorFile renamed{.metadata = file.metadata};
  for (const auto& [name, tensor] : file.tensors) {
    const std::string other = detail::replace_all(name, from, to);
    if (!renamed.tensors.emplace(other, tensor).second) throw InputError("two tensors would be called ", other);
  }
  std::vector<std::string> order = detail::running_order(file);
  for (std::string& name : order) name = detail::replace_all(name, from, to);
  if (!order.empty())
    renamed.metadata["order"] = detail::Json(order).dump(-1, ' ', false, detail::Json::error_handler_t::replace);
  return renamed;
}

LAMINA_BODY std::vector<TensorDifference> compare(const TensorFile& first, const TensorFile& second) {
  std::vector<std::string> names = detail::running_order(first);
  for (const std::string& name : detail::running_order(second)) names.push_back(name);
  for (const auto& [name, tensor] : first.tensors) names.push_back(name);
  std::set<std::string> seen;
  std::vector<TensorDifference> differences;
  for (const std::string& name : names) {
    if (!seen.insert(name).second || !first.tensors.contains(name) || !second.tensors.contains(name)) continue;
    differences.push_back(detail::difference_of(name, first.tensors.at(name), second.tensors.at(name)));
  }
  return differences;
}

}  // namespace lamina
