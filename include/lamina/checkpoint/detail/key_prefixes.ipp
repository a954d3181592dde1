#pragma once

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/checkpoint/detail/key_prefixes.hpp>
#include <lamina/checkpoint/detail/wrapper_keys.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/strings.hpp>

namespace lamina::detail {

/// The name in `key` that follows `under`, with its dot if it has one. Empty for a key that is not under it.
inline std::string name_after(const std::string& under, const std::string& key) {
  if (!key.starts_with(under)) return "";
  const std::size_t dot = key.find('.', under.size());
  return key.substr(under.size(), dot == std::string::npos ? dot : dot + 1 - under.size());
}

LAMINA_BODY void remove_wrappers(WeightSource& source) {
  bool any = false;
  bool all_in_module = true;
  for (const auto& [key, tensor] : source.tensors) {
    const std::string plain = without_wrappers(key);
    any = any || plain != key;
    all_in_module = all_in_module && plain != without_block_wrappers(key);
  }
  if (!any) return;
  source = source.renamed(
      [&](const std::string& key) { return all_in_module ? without_wrappers(key) : without_block_wrappers(key); });
}

LAMINA_BODY void restore_wrappers(WeightSource& source, const LoadOptions& options) {
  const std::string given = options.prefix + ".";
  const std::string plain = without_wrappers(given);
  if (plain == given) return;
  const auto first = source.tensors.lower_bound(given);
  if (first != source.tensors.end() && first->first.starts_with(given)) return;
  if (!source.adapter.empty() && options.adapter.empty()) {
    throw InputError("the prefix ", options.prefix, " would leave out the adapter in ", source.adapter,
                     "; give it without the wrappers' names, which lamina drops");
  }
  source = source.renamed(
      [&](const std::string& key) { return key.starts_with(plain) ? given + key.substr(plain.size()) : key; });
}

LAMINA_BODY bool add_backbone_prefix(WeightSource& source, const BindReport& report, const std::string& prefix) {
  if (report.missing.empty() || report.unused.empty()) return false;
  const std::string under = prefix.empty() ? "" : prefix + ".";
  std::vector<std::string> parts;  // The model's top-level part for each key that it asks for.
  for (const auto& binding : report.bound) parts.push_back(name_after(under, binding.key));
  for (const std::string& key : report.missing) parts.push_back(name_after(under, key));
  for (const auto& [key, reason] : report.mismatched) parts.push_back(name_after(under, key));
  const std::set<std::string> known(parts.begin(), parts.end());

  // The backbone is the part with most of the keys. What is stored under a head's name stays where it is.
  for (const std::string& backbone : known) {
    if (!backbone.ends_with('.') || 2 * std::count(parts.begin(), parts.end(), backbone) <= std::ssize(parts)) continue;
    const auto moved = [&](const std::string& key) {
      if (!key.starts_with(under) || known.contains(name_after(under, key))) return key;
      const std::string inside = concat(under, backbone, key.substr(under.size()));
      return source.tensors.contains(inside) ? key : inside;
    };
    const std::set<std::string> missing(report.missing.begin(), report.missing.end());
    for (const std::string& key : report.unused) {
      if (!missing.contains(moved(key))) continue;
      source = source.renamed(moved);
      return true;
    }
  }
  return false;
}

LAMINA_BODY void add_backbone_prefix(PeftAdapter& adapter, const std::vector<std::string>& keys,
                                     const std::string& prefix) {
  for (const LoraConfig::Patterns* patterns : {&adapter.config.rank_patterns, &adapter.config.alpha_patterns}) {
    for (const auto& [pattern, value] : *patterns) {
      if (contains(pattern, "^")) return;  // It would no longer match, so the keys are left to be reported.
    }
  }
  const std::string under = prefix.empty() ? "" : prefix + ".";
  const auto tables = {&adapter.additions, &adapter.overwrites, &adapter.saved};
  std::set<std::string> adapted;  // The first names of the adapter's keys.
  for (const TensorMap* table : tables) {
    for (const auto& [key, tensor] : *table) adapted.insert(name_after(under, key));
  }
  std::set<std::string> backbones;  // The model's parts that have one of those names inside.
  for (const std::string& key : keys) {
    const std::string part = name_after(under, key);
    if (adapted.contains(part)) return;
    if (part.ends_with('.') && adapted.contains(name_after(under + part, key))) backbones.insert(part);
  }
  if (backbones.size() != 1) return;
  for (TensorMap* table : tables) {
    for (const auto& [key, tensor] : std::exchange(*table, {}))
      table->emplace(concat(under, *backbones.begin(), key.substr(under.size())), tensor);
  }
}

}  // namespace lamina::detail
