#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/safetensors.hpp>
#include <lamina/core/context.hpp>

namespace lamina {

/// Each layer's output under its key prefix. A layer that runs again adds rows.
class Trace {
 public:
  static constexpr std::string_view kFormatVersion = "1";

  void append(std::string_view layer, HostView<const float> output) {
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

  /// F32 [rows, channels] tensors. The metadata gives the order in which the layers first finished.
  TensorFile file() const {
    TensorFile result{.metadata = {{"lamina_format", "trace"},
                                   {"lamina_format_version", std::string(kFormatVersion)},
                                   {"order", detail::Json(order_).dump()}}};
    for (const auto& [layer, rows] : layers_) {
      result.tensors.emplace(layer, StoredTensor({std::ssize(rows.values) / rows.cols, rows.cols}, rows.values));
    }
    return result;
  }

 private:
  struct Rows {
    Index cols;
    std::vector<float> values;
  };

  std::map<std::string, Rows, std::less<>> layers_;
  std::vector<std::string> order_;
};

/// Records a context's layers in a trace while it lives. A null trace records nothing.
template <Backend B>
class Tracer : Observer<B> {
 public:
  Tracer(Context<B>& ctx, Trace* trace) : Observer<B>(ctx, trace != nullptr), trace_(trace) {}

 private:
  void leave(Context<B>& ctx, std::string_view layer, View<B> output) override {
    if (output.empty()) return;
    const std::vector<float> values = ctx.download(output);
    trace_->append(layer, {values, output.cols()});
  }

  Trace* trace_;
};

}  // namespace lamina
