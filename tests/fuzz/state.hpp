#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <lamina/generate/detail/state_file.hpp>

namespace lamina::test {

/// The input is a saved state of two layers, the second of which has a window.
inline void fuzz_state(std::string_view input) {
  const detail::CachePlan plan({{2, 16}, {2, 16, 64}}, DType::f16, 4096, 256, 32);
  const detail::StateFile file(plan, parse_safetensors(std::as_bytes(std::span(input)), "input"), "input");
  file.ids();
  for (const Index layer : {0, 1}) {
    const Index first = plan.oldest_needed(layer, file.position());
    for (const bool keys : {true, false}) file.rows(layer, keys, first, file.position() - first);
  }
  file.check_fingerprint(std::vector(96, 1.0F));
}

}  // namespace lamina::test
