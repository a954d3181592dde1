#pragma once

#include <any>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/checkpoint/bind_report.hpp>
#include <lamina/checkpoint/detail/low_rank.hpp>
#include <lamina/checkpoint/invent.hpp>
#include <lamina/checkpoint/load_options.hpp>
#include <lamina/checkpoint/weight_source.hpp>

namespace lamina::detail {

/// As "prefix.name"; either may be empty.
std::string join_key(std::string_view prefix, std::string_view name);

/// A LoRALinear that an adapter can be bound to.
struct LoraSlot {
  std::string module;
  Index in;
  Index out;
};

class Export;

/// One pass of a model's constructors over a source: what all its scopes share, whatever the backend.
class Binder {
 public:
  /// The first pass, which only records.
  Binder(const WeightSource& source, const LoadOptions& options);

  /// The second pass, which reads what the first has bound, and keeps all of it in `exported` if there is one.
  Binder(const WeightSource& source, const LoadOptions& options, const BindReport& plan, Export* exported);
  Binder(const Binder&) = delete;
  Binder& operator=(const Binder&) = delete;
  ~Binder();

  const WeightSource& source() const { return source_; }
  const LoadOptions& options() const { return options_; }
  bool reading() const { return threads_.has_value(); }
  ThreadPool& threads() { return *threads_; }
  bool exporting() const { return exported_ != nullptr; }
  Export& exported() { return *exported_; }

  /// The stored key that an alias stands for; any other key as it is.
  std::string resolve(const std::string& key) const;

  /// A tensor that quantised matrices have replaced is found as it was.
  std::optional<TensorInfo> find(const std::string& key) const;
  bool is_replaced(const std::string& key) const;

  /// Whether lamina wrote the source, with quantised matrices.
  bool has_saved_matrices() const;

  /// The tensor of a key, if it is stored and no adapter has changed it; else null.
  const StoredTensor* unchanged(const std::string& key) const;

  void tie(const std::string& key, const std::string& twin);
  const StringMap& ties() const { return ties_; }

  /// Records the request, and gives the tensor's dtype with the shape asked for.
  TensorInfo require(const std::string& name, const Shape& shape, const WeightSpec& spec);

  /// The same for a tensor of just this dtype. Gives the spec that accepts it.
  WeightSpec require_exactly(const std::string& key, const TensorInfo& info);

  StoredTensor read(const std::string& name, const TensorInfo& info, const WeightSpec& spec);

  /// Tells an export of a weight that a LoRA pair has been added to.
  void note_merged(const std::string& key, const StoredTensor& merged);

  /// Ends an export with the tensors that the model requires and never reads, as it will require them again.
  void export_unread();

  void finish_progress() const;

  void ignore(const std::string& key);
  void reject(const std::string& key, const std::string& reason);

  WeightFormat format_of(const std::string& key, bool sensitive);

  /// Numbers the matrices of a key. Layers that ask alike for the `whole` tensor get the same number.
  Index ordinal_of(const std::string& key, bool whole, bool sensitive);

  /// A slip in a pattern would otherwise pass for a format that changes nothing.
  void check_weight_rules() const;

  /// Where a backend's matrix is kept for the next layer that asks for it.
  std::any& shared_matrix(const std::string& key, WeightFormat format);

  std::vector<LoraSlot>& lora_slots() { return lora_slots_; }

  BindReport report() const;

  /// The keys whose tensors are an adapter's work.
  std::set<std::string> changed_by_adapter;
  /// A key that is stored quantised, and not in the format that the options ask for; else empty.
  std::string kept_as_saved;
  /// Set by any LoRALinear, so that only a model with one compiles regular expressions.
  PatternLookup pattern_lookup = nullptr;

 private:
  enum class Asked { built, whole, whole_and_sensitive };

  bool is_harmless(const std::string& key) const;
  bool are_tied(const std::string& key, const std::string& twin) const;

  const WeightSource& source_;
  const LoadOptions& options_;
  StringMap aliases_;
  StringMap ties_;
  std::optional<ThreadPool> threads_;
  Export* exported_ = nullptr;
  BindReport report_;
  std::set<std::string> used_;
  std::set<std::string> harmless_;
  std::set<std::string> read_;
  std::map<std::string, WeightSpec> specs_;  ///< Of the keys that an export has bound.
  std::vector<std::string> matrix_keys_;
  std::map<std::string, std::vector<Asked>> asked_;
  std::map<std::pair<std::string, WeightFormat>, std::any> matrices_;
  std::vector<LoraSlot> lora_slots_;
  std::uint64_t done_bytes_ = 0;
  std::uint64_t total_bytes_ = 0;
};

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/detail/binder.ipp>
#endif
