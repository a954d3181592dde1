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

  /// Adds rows to a layer's output.
  void append(std::string_view layer, HostView<const float> output);

  /// F32 [rows, channels] tensors. The metadata gives the order in which the layers first finished.
  TensorFile file() const;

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

#ifndef LAMINA_COMPILED
#include <lamina/observe/trace.ipp>
#endif
