#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/checkpoint/detail/peft.hpp>
#include <lamina/checkpoint/detail/saved_keys.hpp>

namespace lamina::detail {

/// Gathers the tensors that a model's constructors read, for export_weights.
class Export {
 public:
  /// The key that a tensor is exported under.
  std::string name_of(const std::string& key) const { return renamed_.contains(key) ? renamed_.at(key) : key; }

  void keep(const std::string& key, const StoredTensor& tensor) { kept_.emplace(name_of(key), tensor); }
  void keep(TensorMap tensors) { kept_.merge(tensors); }

  /// A module's merged weight stands for its base and its pair, and the module is unwrapped.
  void note_merged(const std::string& key, const StoredTensor& merged) {
    std::string module = key.substr(0, key.rfind('.') + 1);
    if (module.ends_with(".base_layer.")) module.resize(module.size() - std::string_view("base_layer.").size());
    for (const std::string_view part : {peft_key::kDown, peft_key::kUp, peft_key::kMagnitude})
      kept_.erase(concat(module, part));
    kept_.erase(module + "base_layer.weight");
    kept_[module + "weight"] = merged;
    for (const char* name : {"weight", "bias"}) renamed_.emplace(concat(module, "base_layer.", name), module + name);
  }

  /// What `read` would have added.
  TensorMap apart(FunctionRef<void()> read) {
    TensorMap earlier = std::exchange(kept_, {});
    read();
    return std::exchange(kept_, std::move(earlier));
  }

  /// The `parts` of a quantised matrix take the place of what it was made from.
  void replace(const TensorMap& ingredients, TensorMap parts) {
    for (const auto& [key, tensor] : ingredients) replaced_.emplace(key, tensor.info());
    keep(std::move(parts));
  }

  /// A replaced tensor leaves a stub, unless another layer needs it as it is.
  TensorMap tensors() && {
    for (auto& [key, info] : replaced_) {
      info.shape.insert(info.shape.begin(), 0);
      if (!kept_.contains(key)) kept_.emplace(saved_key::stub(key), StoredTensor(info, {}, nullptr));
    }
    return std::move(kept_);
  }

 private:
  TensorMap kept_;
  StringMap renamed_;
  std::map<std::string, TensorInfo> replaced_;
};

}  // namespace lamina::detail
