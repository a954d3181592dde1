#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace lamina::hub::detail {

/// SHA-256 (FIPS 180-4) of a stream. libcurl does not expose the hashes of its TLS library.
class Sha256 {
 public:
  Sha256() {
    // The standard's constants are the first 32 fraction bits of the roots of the first primes.
    const auto fraction = [](double root) { return static_cast<std::uint32_t>(std::ldexp(std::fmod(root, 1.0), 32)); };
    for (std::size_t found = 0, number = 2; found < rounds_.size(); ++number) {
      std::size_t divisor = 2;
      while (number % divisor != 0) ++divisor;
      if (divisor != number) continue;
      if (found < state_.size()) state_[found] = fraction(std::sqrt(static_cast<double>(number)));
      rounds_[found++] = fraction(std::cbrt(static_cast<double>(number)));
    }
  }

  void update(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::size_t filled = length_ % block_.size();
      const std::size_t count = std::min(bytes.size(), block_.size() - filled);
      std::copy_n(bytes.data(), count, block_.data() + filled);
      bytes.remove_prefix(count);
      length_ += count;
      if (filled + count == block_.size()) compress();
    }
  }

  /// The digest of what has been added so far, in lower-case hexadecimal.
  std::string hex() const {
    std::string padding = "\x80";
    while ((length_ + padding.size() + 8) % block_.size() != 0) padding += '\0';
    for (int shift = 56; shift >= 0; shift -= 8) padding += static_cast<char>(length_ * 8 >> shift);
    Sha256 last = *this;
    last.update(padding);
    std::string digits;
    for (const std::uint32_t word : last.state_) {
      for (int shift = 28; shift >= 0; shift -= 4) digits += "0123456789abcdef"[word >> shift & 15];
    }
    return digits;
  }

 private:
  void compress() {
    using std::rotr;
    std::array<std::uint32_t, 64> w{};
    for (std::size_t i = 0; i < 16; ++i) {
      const auto byte = [&](std::size_t at) { return std::uint32_t{static_cast<unsigned char>(block_[4 * i + at])}; };
      w[i] = byte(0) << 24 | byte(1) << 16 | byte(2) << 8 | byte(3);
    }
    auto [a, b, c, d, e, f, g, h] = state_;
    for (std::size_t i = 0; i < w.size(); ++i) {
      if (i >= 16) {
        w[i] = w[i - 16] + (rotr(w[i - 15], 7) ^ rotr(w[i - 15], 18) ^ w[i - 15] >> 3) + w[i - 7] +
               (rotr(w[i - 2], 17) ^ rotr(w[i - 2], 19) ^ w[i - 2] >> 10);
      }
      const std::uint32_t t1 = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + rounds_[i] + w[i];
      const std::uint32_t t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
      h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
    }
    const std::array sums{a, b, c, d, e, f, g, h};
    for (std::size_t i = 0; i < state_.size(); ++i) state_[i] += sums[i];
  }

  std::array<std::uint32_t, 64> rounds_{};
  std::array<std::uint32_t, 8> state_{};
  std::array<char, 64> block_{};
  std::uint64_t length_ = 0;
};

}  // namespace lamina::hub::detail
