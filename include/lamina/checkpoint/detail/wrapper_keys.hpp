#pragma once

// What torch.compile, DataParallel and their like add to the keys of a model that is saved inside them.
#include <cstddef>
#include <string>
#include <string_view>

namespace lamina::detail {

/// `key` without the names that only a wrapper has. They are at any depth, as blocks are often wrapped one by one.
inline std::string without_block_wrappers(std::string_view key) {
  std::string plain;
  for (std::size_t dot = 0; (dot = key.find('.')) != std::string_view::npos; key.remove_prefix(dot + 1)) {
    const std::string_view name = key.substr(0, dot + 1);
    if (name != "_orig_mod." && name != "_checkpoint_wrapped_module." && name != "_fsdp_wrapped_module.") plain += name;
  }
  return plain += key;
}

/// `key` without `_orig_mod.` and its like, and without each `module.` at its start or after PEFT's
/// `base_model.model.`, which stays. Deeper in a key, `module` may be the model's own name for a part.
inline std::string without_wrappers(std::string_view key) {
  const std::string plain = without_block_wrappers(key);
  std::string_view rest = plain;
  const auto take = [&](std::string_view start) {
    const bool found = rest.starts_with(start);
    if (found) rest.remove_prefix(start.size());
    return found;
  };
  constexpr std::string_view peft = "base_model.model.";
  std::string kept;
  while (take("module.") || rest.starts_with(peft)) {
    if (take(peft)) kept += peft;
  }
  return kept += rest;
}

}  // namespace lamina::detail
