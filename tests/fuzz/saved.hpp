#pragma once

#include <span>
#include <string_view>

#include <lamina/lamina.hpp>

#include "../release/every_matrix.hpp"

namespace lamina::test {

/// The input is a safetensors file of layers that lamina has quantised.
inline void fuzz_saved(std::string_view input) {
  const WeightSource source{.tensors = parse_safetensors(std::as_bytes(std::span(input)), "input").tensors};
  load<EveryMatrix<Cpu>>(source, kEveryMatrixWidth, {.allow_unused = true, .threads = 1}).outputs();
}

}  // namespace lamina::test
