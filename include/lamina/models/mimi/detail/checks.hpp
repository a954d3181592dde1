#pragma once

#include <span>
#include <string>

#include <lamina/checkpoint/weight_source.hpp>
#include <lamina/models/mimi/config.hpp>
#include <lamina/models/mimi/state.hpp>

namespace lamina::detail {

/// The options of a transformer's state in a stream of any length.
StateOptions endless_stream(const MimiStateOptions& options);

/// Throws unless `codes` are whole frames of `codebooks` codes that the codec has.
void check_codes(const MimiConfig& config, std::span<const TokenId> codes, Index codebooks);

/// Throws at a sample that is not finite.
void check_samples(std::span<const float> samples);

/// Where Mimi's keys start: at the top of its own checkpoint, and under a prefix in Moshi's.
std::string mimi_prefix(const WeightSource& source);

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/models/mimi/detail/checks.ipp>
#endif
