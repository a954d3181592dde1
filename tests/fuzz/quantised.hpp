#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <lamina/lamina.hpp>

#include "../support/files.hpp"

namespace lamina::test {

/// The input is a quantization_config, a zero byte, and the tensors of one linear of 40 inputs and 72 outputs.
inline void fuzz_quantised(std::string_view input) {
  static const TempFolder folder;
  const std::size_t end = input.find('\0');
  write_file(folder / "quantize_config.json", input.substr(0, end));
  const detail::QuantisationConfig config = detail::read_quantisation_config(folder.path());
  const WeightSource source{
      .tensors = parse_safetensors(std::as_bytes(std::span(input.substr(end + 1))), "input").tensors,
      .gptq = config.gptq,
      .quantisation = config.quantisation};
  const auto layer = load<GPTQLinear<Cpu>>(source, LinearOptions{40, 72}, {.allow_unused = true, .threads = 1});
  for (const Precision precision : {Precision::exact, Precision::fast}) {
    Context<Cpu> ctx({precision, 1});
    for (const Index rows : {1, 9}) layer(ctx, ctx.upload(std::vector(40 * rows, 1.0F), 40));
  }
}

}  // namespace lamina::test
