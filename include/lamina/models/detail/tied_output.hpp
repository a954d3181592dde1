#pragma once

#include <string>

#include <lamina/checkpoint/detail/quantised.hpp>

namespace lamina::detail {

/// Lets an embedding's table stand for an output layer, unless that layer is stored in a form of its own.
template <Backend B>
void tie_output_layer(const Scope<B>& at, const std::string& head, const std::string& embedding) {
  if (!is_quantised(at / head) && !at.find(head + ".base_layer.weight"))
    at.tie(head + ".weight", embedding + ".weight");
}

}  // namespace lamina::detail
