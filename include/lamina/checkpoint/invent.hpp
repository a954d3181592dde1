#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include <lamina/core/stored_tensor.hpp>
#include <lamina/core/thread_pool.hpp>

namespace lamina {

/// What a layer says of a tensor beside its shape. All but `integers` and `any_dtype` matters only to random weights.
struct WeightSpec {
  float mean = 0.0F;
  float deviation = 0.02F;
  bool integers = false;                    ///< I32 or I64, and not F32, F16 or BF16.
  std::function<std::int32_t(Index)> word;  ///< The integer at each place; random bits if empty.
  bool any_dtype = false;                   ///< The layer looks at the stored dtype itself.
};

namespace detail {

/// Random values that depend only on the seed and the key.
StoredTensor invent(std::uint64_t seed, std::string_view key, const TensorInfo& info, const WeightSpec& spec,
                    ThreadPool& threads);

}  // namespace detail
}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/invent.ipp>
#endif
