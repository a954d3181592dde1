#pragma once

#include <string>
#include <vector>

#include <lamina/core/grouped_weights.hpp>
#include <lamina/core/stored_tensor.hpp>
#include <lamina/core/thread_pool.hpp>

namespace lamina::detail {

/// The columns that share a scale in a matrix that lamina quantises.
inline constexpr Index kQuantisedGroup = 32;

/// All of such a matrix but its values.
GroupedWeights quantised_layout(Index rows, Index cols, int bits);

/// The GroupedWeights::column_scales that make 4 bits of `dense`, [rows, cols], more accurate. A matrix with so few
/// rows that they would cost over 0.1 bits a weight gets none.
std::vector<float> balance_columns(const StoredTensor& dense, ThreadPool& threads);

/// Rounds `dense`, [rows, cols], to 4 or 8 bits. Its pages are released as they are read.
GroupedWeights quantise(const StoredTensor& dense, int bits, const std::string& key,
                        const std::vector<float>& column_scales = {});

/// F32 weights as BF16. Those of 16 bits already stay as they are.
StoredTensor narrow_to_bf16(const StoredTensor& dense, ThreadPool& threads);

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/detail/quantise.ipp>
#endif
