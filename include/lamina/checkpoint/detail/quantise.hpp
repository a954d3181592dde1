#pragma once

#include <string>

#include <lamina/core/grouped_weights.hpp>
#include <lamina/core/stored_tensor.hpp>
#include <lamina/core/thread_pool.hpp>

namespace lamina::detail {

/// Rounds `dense`, [rows, cols], to 4 or 8 bits. Its pages are released as they are read.
GroupedWeights quantise(const StoredTensor& dense, int bits, const std::string& key);

/// F32 weights as BF16. Those of 16 bits already stay as they are.
StoredTensor narrow_to_bf16(const StoredTensor& dense, ThreadPool& threads);

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/detail/quantise.ipp>
#endif
