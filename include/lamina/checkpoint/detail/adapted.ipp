#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include <lamina/checkpoint/detail/adapted.hpp>
#include <lamina/checkpoint/detail/key_prefixes.hpp>
#include <lamina/checkpoint/detail/peft.hpp>
#include <lamina/checkpoint/detail/quantised.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/strings.hpp>

namespace lamina::detail {

LAMINA_BODY bool is_copy(const StoredTensor& copy, const StoredTensor& original, bool rounded) {
  if (copy.shape() != original.shape()) return false;
  if (copy.dtype() == original.dtype()) return std::ranges::equal(copy.bytes(), original.bytes());
  if (!is_weight_type(copy.dtype()) || !is_weight_type(original.dtype())) return false;
  const auto either = [&](DType dtype) { return rounded && (copy.dtype() == dtype || original.dtype() == dtype); };
  const auto near = [relative = either(DType::bf16)  ? 0x1p-8F
                                : either(DType::f16) ? 0x1p-11F
                                                     : 0.0F,
                     subnormal = either(DType::f16) ? 0x1p-25F : 0.0F](float a, float b) {
    return std::abs(a - b) <= relative * std::abs(b) + subnormal;
  };
  std::array<std::array<float, 4096>, 2> runs{};
  for (Index first = 0; first < copy.size(); first += std::ssize(runs[0])) {
    const auto count = static_cast<std::size_t>(std::min(std::ssize(runs[0]), copy.size() - first));
    copy.read(first, {runs[0].data(), count});
    original.read(first, {runs[1].data(), count});
    if (!std::equal(runs[0].begin(), runs[0].begin() + count, runs[1].begin(), near)) return false;
  }
  return true;
}

inline std::vector<float> transposed_floats(const StoredTensor& matrix) {
  const std::vector<float> values = matrix.floats();
  const Index rows = matrix.shape()[0];
  const Index cols = matrix.shape()[1];
  std::vector<float> turned(values.size());
  for (Index at = 0; at < rows * cols; ++at) turned[at % cols * rows + at / cols] = values[at];
  return turned;
}

/// A table of `entries` rows: those of `table`, with `rows` put at `ids`. It keeps a dtype that both have.
inline StoredTensor with_rows(const StoredTensor& table, Index entries, const std::vector<Index>& ids,
                              const StoredTensor& rows) {
  const Index width = table.shape()[1];
  const DType dtype = table.dtype() == rows.dtype() ? table.dtype() : DType::f32;
  return {{dtype, {entries, width}}, [&](std::span<std::byte> bytes) {
            const auto put = [&](const StoredTensor& part, Index row) {
              std::byte* out = &bytes[row * width * bits_of(dtype) / 8];
              if (part.dtype() == dtype) return void(std::ranges::copy(part.bytes(), out));
              part.read(0, {reinterpret_cast<float*>(out), static_cast<std::size_t>(part.size())});
            };
            put(table, 0);
            for (Index row = 0; row < std::ssize(ids); ++row) put(rows.slice(row, 1), ids[row]);
          }};
}

/// Does to the base's tensors what PEFT does to a model's parameters, in the same order.
class Adaptation {
 public:
  Adaptation(WeightSource source, const LoadOptions& options, bool compute)
      : result_{std::move(source)}, options_(options), compute_(compute) {}

  Adapted apply(PeftAdapter adapter, Construct construct) && {
    tensors().merge(adapter.additions);
    Binder probe(result_.source, options_);  // Tells which keys the model ties, and which pairs it takes.
    construct(probe);
    const std::vector<std::string> left = probe.report().unused;
    if (left.empty() && adapter.overwrites.empty() && adapter.saved.empty()) return std::move(result_);
    lookup_ = probe.pattern_lookup;
    separate_twins(probe.ties());

    for (const auto& [key, tensor] : adapter.overwrites) overwrite(key, tensor);
    for (const auto& [key, tensor] : adapter.saved) replace(key, tensor);
    const auto each_module = [&](std::string_view part, auto action) {
      for (const std::string& key : left) {
        if (key.ends_with(concat('.', part))) action(key.substr(0, key.size() - part.size()));
      }
    };
    each_module(peft_key::kTokenRows, [&](const std::string& module) { put_token_rows(module); });
    each_module(peft_key::kTableDown, [&](const std::string& module) { merge_pair(module, true); });
    each_module(peft_key::kDown, [&](const std::string& module) { merge_pair(module, false); });
    rejoin_twins();
    return std::move(result_);
  }

 private:
  /// Two keys for one parameter: an output layer and the embedding that it follows, or an alias and its stored key.
  struct Twins {
    std::string follower;
    std::string leader;
  };

  TensorMap& tensors() { return result_.source.tensors; }

  /// Gives each twin an entry, so that they can part. Two that are stored and differ are not tied, as in transformers.
  void separate_twins(const StringMap& ties) {
    StringMap all = std::exchange(result_.source.aliases, {});
    for (const auto& [alias, key] : all) {
      if (tensors().contains(key)) tensors().emplace(alias, tensors().at(key));
    }
    for (const auto& [follower, leader] : ties) {
      all.erase(leader);
      all[follower] = leader;
    }
    for (const auto& [follower, leader] : all) {
      const auto first = tensors().find(follower);
      const auto second = tensors().find(leader);
      if (first == tensors().end() && second == tensors().end()) continue;
      if (first == tensors().end()) {
        tensors().emplace(follower, second->second);
      } else if (second == tensors().end() || !compute_ || is_copy(first->second, second->second, false)) {
        tensors()[leader] = first->second;
      } else {
        continue;
      }
      twins_.push_back({follower, leader});
    }
  }

  bool together(const std::string& key, const std::string& twin) {
    return tensors().contains(key) && tensors().contains(twin) &&
           tensors().at(key).bytes().data() == tensors().at(twin).bytes().data();
  }

  /// Twins that have not parted share one matrix again.
  void rejoin_twins() {
    for (const auto& [follower, leader] : twins_) {
      if (!together(follower, leader)) continue;
      tensors().erase(follower);
      result_.source.aliases.emplace(follower, leader);
    }
  }

  /// A mere copy is dropped, since the base's dtype may be the narrower. A key that the base lacks is left to the
  /// binder.
  void replace(const std::string& key, const StoredTensor& tensor) {
    if (key.ends_with(".weight") && is_weight_type(tensor.dtype())) {
      const std::string module = key.substr(0, key.rfind('.'));
      if (is_quantised(Binder(result_.source, options_), module)) {
        fail(module,
             " is quantised in the base, and the adapter holds dense weights for it; use a base where it is dense");
      }
    }
    if (const auto own = tensors().find(key); own != tensors().end()) {
      if (compute_ && is_copy(tensor, own->second, false)) return;
      if (is_weight_type(tensor.dtype()) != is_weight_type(own->second.dtype())) {
        fail(key, " is ", name_of(own->second.dtype()), " in the base, and the adapter cannot replace it with ",
             name_of(tensor.dtype()));
      }
    }
    tensors()[key] = tensor;
    result_.changed.insert(key);
  }

  void overwrite(const std::string& key, const StoredTensor& tensor) {
    replace(key, tensor);
    for (const auto& [follower, leader] : twins_) {
      if (follower == key || leader == key) replace(follower == key ? leader : follower, tensor);
    }
  }

  /// The dense matrix of a module, whose name ends in a dot; null if it has none. A wrapped module is unwrapped.
  const StoredTensor* matrix_of(const std::string& module) {
    for (const char* name : {"weight", "bias"}) {
      if (auto node = tensors().extract(concat(module, "base_layer.", name))) tensors()[module + name] = node.mapped();
    }
    const auto found = tensors().find(module + "weight");
    if (found == tensors().end()) return nullptr;
    const StoredTensor& dense = found->second;
    return dense.shape().size() == 2 && dense.size() > 0 && is_weight_type(dense.dtype()) ? &dense : nullptr;
  }

  StoredTensor take(const std::string& module, std::string_view part, const Shape& shape) {
    const auto node = tensors().extract(concat(module, part));
    if (!node) fail(module, part, " is missing");
    const StoredTensor& tensor = node.mapped();
    if (tensor.shape() != shape || !is_weight_type(tensor.dtype())) {
      fail(module, part, ": found ", name_of(tensor.dtype()), " ", describe(tensor.shape()),
           ", expected F32, F16 or BF16 ", describe(shape));
    }
    return tensor;
  }

  /// The rows take the place of the table's. Ids past its end grow it, if they leave no gap.
  void put_token_rows(const std::string& module) {
    const StoredTensor* table = matrix_of(module);
    const std::vector<Index>* ids = nullptr;
    for (const auto& [name, listed] : result_.source.lora->token_rows) {
      if (module.ends_with(name + ".")) ids = &listed;
    }
    if (table == nullptr || ids == nullptr) return;
    const StoredTensor rows = take(module, peft_key::kTokenRows, {std::ssize(*ids), table->shape()[1]});
    Index entries = table->shape()[0];
    for (const Index id : std::set(ids->begin(), ids->end())) {
      if (id < 0 || id > entries) {
        fail("trainable_token_indices has ", id, ", and ", module, "weight has ", table->shape()[0],
             " rows; save an adapter for a grown vocabulary with save_embedding_layers=True");
      }
      entries = std::max(entries, id + 1);
    }
    if (!compute_ && entries == table->shape()[0]) return;
    const StoredTensor changed = with_rows(*table, entries, *ids, rows);
    for (const auto& [follower, leader] : twins_) {
      const bool own_rows =
          tensors().contains(concat(follower.substr(0, follower.rfind('.') + 1), peft_key::kTokenRows));
      if (leader == module + "weight" && together(follower, leader) && !own_rows) replace(follower, changed);
    }
    replace(module + "weight", changed);
  }

  /// A table's pair is stored turned, as it multiplies a one-hot row: the table gains (B A)^T.
  void merge_pair(const std::string& module, bool table) {
    const StoredTensor* dense = matrix_of(module);
    if (dense == nullptr) return;
    const LoraConfig& config = *result_.source.lora;
    const std::size_t root = options_.prefix.empty() ? 0 : options_.prefix.size() + 1;
    const auto [rank, scale] = pair_size(config, module.substr(root, module.size() - root - 1), lookup_);
    const Index in = dense->shape()[table ? 0 : 1];
    const Index out = dense->shape()[table ? 1 : 0];
    const StoredTensor a = take(module, table ? peft_key::kTableDown : peft_key::kDown, {rank, in});
    const StoredTensor b = take(module, table ? peft_key::kTableUp : peft_key::kUp, {out, rank});
    const StoredTensor magnitude = config.dora ? take(module, peft_key::kMagnitude, {out}) : StoredTensor();
    if (!compute_) return;
    const LowRankUpdate update =
        table ? LowRankUpdate{transposed_floats(a), transposed_floats(b), scale, {}, magnitude.floats()}
              : LowRankUpdate{b.floats(), a.floats(), scale, magnitude.floats(), {}};
    if (!threads_) threads_.emplace(options_.threads);
    replace(module + "weight", update.added_to(*dense, *threads_));
  }

  [[noreturn]] void fail(const auto&... parts) const { throw FileError(result_.source.origin, ": ", parts...); }

  Adapted result_;
  const LoadOptions& options_;
  bool compute_;
  PatternLookup lookup_ = nullptr;
  std::vector<Twins> twins_;
  std::optional<ThreadPool> threads_;
};

/// A save that was cut short, or made from a sharded model, may lack something that was trained.
inline void check_complete(const PeftAdapter& adapter, const TensorMap& base) {
  for (const std::string& name : adapter.config.saved_modules) {
    const auto in_module = [&](const auto& named) { return contains("." + named.first, concat('.', name, '.')); };
    if (std::ranges::any_of(base, in_module) && std::ranges::none_of(adapter.saved, in_module)) {
      throw FileError(adapter.origin, ": modules_to_save names ", name, ", whose weights are missing");
    }
  }
  const auto is_rows = [](const auto& named) { return named.first.ends_with(peft_key::kTokenRows); };
  const auto has_ids = [](const auto& listed) { return !listed.second.empty(); };
  if (std::ranges::any_of(adapter.config.token_rows, has_ids) && std::ranges::none_of(adapter.additions, is_rows)) {
    throw FileError(adapter.origin, ": the rows of trainable_token_indices are missing");
  }
}

LAMINA_BODY Adapted adapt(const WeightSource& source, const LoadOptions& options, Construct construct, bool compute) {
  WeightSource whole = source;
  PeftAdapter adapter;
  if (!options.adapter.empty() || !source.adapter.empty()) {
    if (has_own_pairs(source)) {
      throw InputError(source.origin, " has LoRA pairs of its own, so another adapter must be attached to a state");
    }
    const bool given = !options.adapter.empty();
    const std::string prefix = given ? options.prefix : "";
    adapter = open_adapter(given ? options.adapter : source.adapter, prefix);
    std::vector<std::string> keys;
    for (const auto& [key, tensor] : source.tensors) keys.push_back(key);
    add_backbone_prefix(adapter, keys, prefix);
    check_complete(adapter, source.tensors);
    std::error_code ignored;
    if (!given) {
      whole.notices.push_back(concat("applying ", adapter.origin, ", which lies beside the weights"));
    } else if (!source.adapter.empty() && !std::filesystem::equivalent(source.adapter, options.adapter, ignored)) {
      whole.notices.push_back(concat(options.adapter, " takes the place of the adapter in ", source.adapter));
    }
    whole.origin += concat(" with ", given ? options.adapter : source.adapter);
    whole.lora = adapter.config;
  }
  if (!whole.lora) return {std::move(whole)};
  const bool dora = whole.lora->dora;
  Adapted adapted = Adaptation(std::move(whole), options, compute).apply(std::move(adapter), construct);
  if (compute && !options.merge_lora && (dora || !adapted.changed.empty())) {
    adapted.source.notices.push_back(concat("the adapter's ", dora ? "DoRA weights" : *adapted.changed.begin(),
                                            " cannot be kept apart, and will stay when a state detaches it"));
  }
  return adapted;
}

}  // namespace lamina::detail
