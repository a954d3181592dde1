#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/core/backend.hpp>

namespace lamina {

/// Adds scale * (x A^T) B^T to a projection.
template <Backend B>
struct LoraPair {
  typename B::Matrix a;  ///< [rank, in]
  typename B::Matrix b;  ///< [out, rank]
  float scale = 1.0F;
};

/// Unmerged LoRA weights, by the key prefix of the LoRALinear that each pair belongs to. See load_adapter.
template <Backend B>
class Adapter {
 public:
  using Pairs = std::map<std::string, LoraPair<B>, std::less<>>;

  explicit Adapter(Pairs pairs) : pairs_(std::move(pairs)) {}

  const LoraPair<B>* find(std::string_view prefix) const {
    const auto found = pairs_.find(prefix);
    return found == pairs_.end() ? nullptr : &found->second;
  }

 private:
  Pairs pairs_;
};

}  // namespace lamina
