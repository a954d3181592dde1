#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <lamina/backends/cpu.hpp>
#include <lamina/checkpoint/load.hpp>

#include "audio_callback/allocations.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/numbers.hpp"

namespace lamina::test {

inline constexpr ContextOptions kExact{.precision = Precision::exact, .threads = 2};

template <class T>
void extend(std::vector<T>& all, const auto& more) {
  all.insert(all.end(), more.begin(), more.end());
}

/// Adds a random tensor to a source, and returns its values.
inline std::vector<float> add_random(WeightSource& source, const std::string& key, const Shape& shape, Dice& dice) {
  std::vector<float> values = dice.values(TensorInfo{DType::f32, shape}.size());
  source.tensors[key] = StoredTensor(shape, values);
  return values;
}

inline std::vector<TokenId> random_codes(Index count, Index entries, Dice& dice) {
  std::vector<TokenId> codes(count);
  for (TokenId& code : codes) code = static_cast<TokenId>(dice.between(0, entries - 1));
  return codes;
}

/// Fails the step in which a layer runs.
class Saboteur : Observer<Cpu> {
 public:
  Saboteur(Context<Cpu>& ctx, std::string layer) : Observer<Cpu>(ctx), layer_(std::move(layer)) {}

 private:
  void leave(Context<Cpu>& /*ctx*/, std::string_view layer, View<Cpu> /*output*/) override {
    if (layer == layer_) throw ResourceError("sabotage");
  }

  std::string layer_;
};

}  // namespace lamina::test
