#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>

#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/random.hpp>
#include <lamina/generate/detail/state_file.hpp>

namespace lamina::detail {

inline constexpr const char* kStateFormat = "state";
inline constexpr const char* kStateFormatVersion = "1";

inline std::string state_key(Index layer, bool keys) { return concat("layers.", layer, keys ? ".keys" : ".values"); }

inline void refuse_memories(const CachePlan& plan) {
  if (std::ranges::any_of(plan.shapes(), [](const CacheShape& shape) { return shape.memory_rows != 0; }))
    throw InputError("a state with the memory of a cross-attention cannot be saved or restored");
}

inline const char* rope_factors(const CachePlan& plan) {
  for (Index layer = 0; layer < plan.layers(); ++layer) {
    if (plan.is_long(layer)) return "long";
  }
  return "short";
}

LAMINA_BODY std::vector<TokenId> fingerprint_text(Index vocab_size) {
  Random random(1);
  std::vector<TokenId> ids(32);
  for (TokenId& id : ids) id = static_cast<TokenId>(random.bits() % static_cast<std::uint64_t>(vocab_size));
  return ids;
}

LAMINA_BODY std::vector<float> fingerprint_of(std::span<const float> logits) {
  std::vector<float> kept(std::min<std::size_t>(logits.size(), 256));
  for (std::size_t at = 0; at < kept.size(); ++at) kept[at] = logits[at * logits.size() / kept.size()];
  return kept;
}

LAMINA_BODY StateFile::StateFile(const CachePlan& plan, Index position, std::span<const TokenId> ids)
    : plan_(plan), position_(position) {
  refuse_memories(plan);
  content_.metadata = {{"lamina_format", kStateFormat},
                       {"lamina_format_version", kStateFormatVersion},
                       {"cache", std::string(name_of(plan.dtype()))},
                       {"rope_factors", rope_factors(plan)},
                       {"position", concat(position)}};
  content_.tensors.emplace("ids", StoredTensor({std::ssize(ids)}, std::vector<TokenId>(ids.begin(), ids.end())));
}

LAMINA_BODY StateFile::StateFile(const CachePlan& plan, TensorFile content, std::filesystem::path origin)
    : plan_(plan), content_(std::move(content)), origin_(std::move(origin)) {
  refuse_memories(plan);
  const auto expect = [&](const char* field, std::string_view wanted, const char* reason) {
    const std::string& found = content_.metadata[field];
    if (found != wanted)
      throw FileError(origin_, ": ", field, " is \"", found.substr(0, 40), "\", not ", wanted, "; ", reason);
  };
  expect("lamina_format", kStateFormat, "this is not a saved state");
  expect("lamina_format_version", kStateFormatVersion, "it needs a newer lamina");
  expect("cache", name_of(plan.dtype()), "it was saved with another precision or cache format");
  expect("rope_factors", rope_factors(plan),
         "under LongRoPE both capacities must be on one side of original_max_position_embeddings");
  const std::string& text = content_.metadata["position"];
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), position_);
  if (fault != std::errc() || end != text.data() + text.size() || position_ < 0)
    throw FileError(origin_, ": position is \"", text.substr(0, 40), "\"; expected a whole number");
  if (const Index most = std::min(plan.capacity(), plan.max_positions()); position_ > most)
    throw CapacityError(origin_, ": it holds ", position_, " positions, and the state's capacity is ", most);
  if (tensor("ids").dtype() != DType::i32 || tensor("fingerprint").dtype() != DType::f32)
    throw FileError(origin_, ": ids must be I32, and fingerprint F32");
  std::size_t tensors = 2;
  for (Index layer = 0; layer < plan.layers(); ++layer) {
    for (const bool keys : {true, false}) {
      if (!keys && plan.shapes()[layer].keys_are_values) continue;
      ++tensors;
      const auto found = content_.tensors.find(state_key(layer, keys));
      if (found != content_.tensors.end() && found->second.info() == info_of(layer, keys)) continue;
      throw FileError(origin_, ": the state is another model's: this one needs ", state_key(layer, keys), " as ",
                      name_of(info_of(layer, keys).dtype), " ", describe(info_of(layer, keys).shape));
    }
  }
  if (content_.tensors.size() != tensors)
    throw FileError(origin_, ": the state is another model's: it has more than this one's ", plan.layers(), " layers");
}

LAMINA_BODY const StoredTensor& StateFile::tensor(const std::string& name) const {
  const auto found = content_.tensors.find(name);
  if (found == content_.tensors.end()) throw FileError(origin_, ": there is no tensor \"", name, "\"");
  return found->second;
}

LAMINA_BODY TensorInfo StateFile::info_of(Index layer, bool keys) const {
  const CacheShape& shape = plan_.shapes()[layer];
  return {plan_.dtype() == DType::f16 ? DType::f16 : DType::f32,
          {position_ - plan_.oldest_needed(layer, position_), shape.heads, keys ? shape.head_dim : shape.value_size()}};
}

LAMINA_BODY void StateFile::set_fingerprint(const std::vector<float>& fingerprint) {
  if (holds_nan(fingerprint)) refuse_nan();
  content_.tensors.emplace("fingerprint", StoredTensor({std::ssize(fingerprint)}, fingerprint));
}

LAMINA_BODY void StateFile::check_fingerprint(std::span<const float> fingerprint) const {
  constexpr double kTolerance = 1e-3;  // Of the logits' length. Backends differ by a hundredth of that.
  const std::vector<float> saved = tensor("fingerprint").floats();
  double apart = 0.0;
  double length = 0.0;
  for (std::size_t at = 0; at < std::min(saved.size(), fingerprint.size()); ++at) {
    if (std::isinf(saved[at]) && saved[at] == fingerprint[at]) continue;
    apart += std::pow(double{saved[at]} - fingerprint[at], 2);
    length += std::pow(std::isinf(fingerprint[at]) ? 0.0 : fingerprint[at], 2);
  }
  if (saved.size() == fingerprint.size() && std::sqrt(apart) <= kTolerance * std::sqrt(length)) return;
  throw FileError(origin_,
                  ": the state is another model's: the weights, their rounding, the config or the adapter differ");
}

LAMINA_BODY void StateFile::add(Index layer, const CacheArray& array, std::span<const std::byte> bytes) {
  const Index width = bits_of(array.dtype) / 8;
  const auto fill = [&](std::span<std::byte> out) {
    std::byte* next = out.data();
    for (Index position = plan_.oldest_needed(layer, position_); position < position_; ++position) {
      for (Index slot = position % array.slots, at = 0; at < array.heads * array.size; ++at) {
        const std::byte* element = &bytes[array.element_index(slot, at / array.size, at % array.size) * width];
        if (array.dtype != DType::i8) {
          next = std::copy_n(element, width, next);
          continue;
        }
        float value = 0.0F;
        std::memcpy(&value, &bytes[array.scales().start + array.scale_index(slot, at / array.size) * 4], 4);
        value *= static_cast<float>(static_cast<std::int8_t>(*element));
        next = std::ranges::copy(std::as_bytes(std::span(&value, 1)), next).out;
      }
    }
  };
  content_.tensors.emplace(state_key(layer, array.keys), StoredTensor(info_of(layer, array.keys), fill));
}

LAMINA_BODY std::vector<TokenId> StateFile::ids() const {
  const std::vector<std::int64_t> wide = tensor("ids").integers();
  return {wide.begin(), wide.end()};
}

LAMINA_BODY std::vector<float> StateFile::rows(Index layer, bool keys, Index first, Index count) const {
  if (!keys && plan_.shapes()[layer].keys_are_values) return {};
  return tensor(state_key(layer, keys)).slice(first - plan_.oldest_needed(layer, position_), count).floats();
}

}  // namespace lamina::detail
