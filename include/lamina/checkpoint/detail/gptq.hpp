#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <lamina/checkpoint/detail/stored_module.hpp>

namespace lamina::detail {

/// The zero points, [groups, outputs], by the convention of the tool that wrote them.
std::vector<std::uint8_t> decode_zeros(const StoredTensor& qzeros, int bits, const GptqConfig& config);

/// Requires the tensors of a module that stores `qweight`, which decide the bits and the groups. Only the second pass
/// gives weights.
std::optional<GroupedWeights> bind_gptq(const StoredModule& module);

/// The same for AWQ's GEMM layout, which has GPTQ's keys but packs along the outputs.
std::optional<GroupedWeights> bind_awq(const StoredModule& module);

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/detail/gptq.ipp>
#endif
