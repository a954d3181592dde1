#pragma once

#include <cstddef>
#include <span>

#include <lamina/core/detail/finite.hpp>
#include <lamina/layers/rvq.hpp>

namespace lamina::detail {

/// Throws at a sample that is not finite.
inline void check_samples(std::span<const float> samples) {
  for (std::size_t at = 0; at < samples.size(); ++at) {
    if (!is_finite(samples[at])) throw InputError("sample ", at, " is NaN or infinite");
  }
}

/// Throws at a code that a codebook of `entries` lacks.
inline void check_codes(std::span<const TokenId> codes, Index entries) {
  for (const TokenId code : codes) {
    if (code < 0 || code >= entries) throw InputError("code ", code, " is out of range; expected 0 to ", entries - 1);
  }
}

/// Throws unless `codes` are whole frames of `codebooks` codes, for a codec that has `present` codebooks of `entries`.
inline void check_frames(std::span<const TokenId> codes, Index codebooks, Index present, Index entries) {
  check_codebooks(codebooks, present);
  check_multiple("the number of codes", std::ssize(codes), codebooks);
  check_codes(codes, entries);
}

}  // namespace lamina::detail
