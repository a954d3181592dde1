#pragma once

#include <string>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/observe/trace.hpp>

namespace lamina {

LAMINA_BODY void Trace::append(std::string_view layer, HostView<const float> output) {
  auto found = layers_.find(layer);
  if (found == layers_.end()) {
    found = layers_.emplace(layer, Rows{output.cols()}).first;
    order_.emplace_back(layer);
  }
  Rows& rows = found->second;
  detail::check_shape(found->first.c_str(), output, output.rows(), rows.cols);
  for (Index row = 0; row < output.rows(); ++row)
    rows.values.insert(rows.values.end(), output.row(row).begin(), output.row(row).end());
}

LAMINA_BODY TensorFile Trace::file() const {
  TensorFile result{.metadata = {{"lamina_format", "trace"},
                                 {"lamina_format_version", std::string(kFormatVersion)},
                                 {"order", detail::Json(order_).dump()}}};
  for (const auto& [layer, rows] : layers_) {
    result.tensors.emplace(layer, StoredTensor({std::ssize(rows.values) / rows.cols, rows.cols}, rows.values));
  }
  return result;
}

}  // namespace lamina
