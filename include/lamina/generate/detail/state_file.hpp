#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include <lamina/checkpoint/safetensors.hpp>
#include <lamina/core/detail/cache_array.hpp>
#include <lamina/core/detail/cache_plan.hpp>

namespace lamina::detail {

/// The text that a model's fingerprint is taken after, and the logits of it that are kept. Saved files depend on both.
std::vector<TokenId> fingerprint_text(Index vocab_size);
std::vector<float> fingerprint_of(std::span<const float> logits);

/// A saved state, in no backend's order: docs/generation.md gives the format. The plan must outlive it.
class StateFile {
 public:
  /// To be filled and written.
  StateFile(const CachePlan& plan, Index position, std::span<const TokenId> ids);

  /// Throws unless the content is whole, and fits a state of that plan.
  StateFile(const CachePlan& plan, TensorFile content, std::filesystem::path origin);

  void set_fingerprint(const std::vector<float>& fingerprint);
  void check_fingerprint(std::span<const float> fingerprint) const;

  /// Takes the positions that later queries can see from one of a layer's arrays.
  void add(Index layer, const CacheArray& array, std::span<const std::byte> bytes);

  void write(const std::filesystem::path& path) const { write_safetensors(path, content_); }

  Index position() const { return position_; }
  std::vector<TokenId> ids() const;

  /// [count, heads * size] from position `first` on; empty for the values of a layer that has only keys.
  std::vector<float> rows(Index layer, bool keys, Index first, Index count) const;

 private:
  TensorInfo info_of(Index layer, bool keys) const;
  const StoredTensor& tensor(const std::string& name) const;

  const CachePlan& plan_;
  TensorFile content_;
  std::filesystem::path origin_;
  Index position_ = 0;
};

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/generate/detail/state_file.ipp>
#endif
