#pragma once

// Renames a source whose keys start otherwise than the model's.
#include <string>
#include <vector>

#include <lamina/checkpoint/bind_report.hpp>
#include <lamina/checkpoint/detail/peft.hpp>
#include <lamina/checkpoint/load_options.hpp>
#include <lamina/checkpoint/weight_source.hpp>

namespace lamina::detail {

/// Drops the wrappers' names from the keys. `module.` is a wrapper only if every key has it.
void remove_wrappers(WeightSource& source);

/// A caller's LoadOptions::prefix may name wrappers that remove_wrappers has dropped. This puts those back.
void restore_wrappers(WeightSource& source, const LoadOptions& options);

/// If `source` is a backbone that was saved alone, puts its keys under the name that the model has for it, such as
/// `model`, and returns true. `report` is the model's first pass over the source, from under `prefix`.
bool add_backbone_prefix(WeightSource& source, const BindReport& report, const std::string& prefix);

/// The same for an adapter that was trained on a backbone alone. `keys` are the model's.
void add_backbone_prefix(PeftAdapter& adapter, const std::vector<std::string>& keys, const std::string& prefix);

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/detail/key_prefixes.ipp>
#endif
