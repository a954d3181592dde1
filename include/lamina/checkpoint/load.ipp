#pragma once

#include <optional>
#include <utility>

#include <lamina/checkpoint/detail/key_prefixes.hpp>
#include <lamina/checkpoint/load.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

inline WeightSource with_adapter(WeightSource source, const LoadOptions& options) {
  if (options.adapter.empty()) return source;
  WeightSource adapter = open_adapter(options.adapter, options.prefix);
  for (const auto& [key, tensor] : source.tensors) {
    if (key.ends_with(".lora_A.default.weight")) {
      throw InputError(source.origin, " has LoRA pairs of its own, so another adapter must be attached to a state");
    }
  }
  source.tensors.merge(adapter.tensors);
  // What is left over has a key of the base's. PEFT may save the embeddings with an adapter, changed or not.
  for (const auto& [key, tensor] : adapter.tensors) {
    const StoredTensor& own = source.tensors.at(key);
    if (tensor.shape() != own.shape() || tensor.floats() != own.floats()) {
      throw FileError(adapter.origin, ": ", key,
                      " replaces a weight of the base model, which lamina does not implement");
    }
  }
  source.origin += concat(" with ", options.adapter);
  source.lora = adapter.lora;
  return source;
}

/// Leaves in `source` what the second pass reads: the keys as the model names them, and the options' adapter.
inline BindReport first_pass(WeightSource& source, const LoadOptions& options, Construct construct) {
  std::optional<Binder> binder;
  const auto record = [&] {
    construct(binder.emplace(source, options));
    return binder->report();
  };
  restore_wrappers(source, options.prefix);
  BindReport report = record();
  // An adapter's keys start as the model's do, so it joins the base only once the base's do too.
  const bool renamed = add_backbone_prefix(source, report, options.prefix);
  source = with_adapter(std::move(source), options);
  for (const std::string& line : source.notices) tell(options.notice, line);
  if (renamed || !options.adapter.empty()) report = record();
  if (report.missing.empty() && report.mismatched.empty()) binder->check_weight_rules();
  return report;
}

LAMINA_BODY BindReport match_pass(const WeightSource& source, const LoadOptions& options, Construct construct) {
  WeightSource whole = source;
  return first_pass(whole, options, construct);
}

LAMINA_BODY void both_passes(const WeightSource& source, const LoadOptions& options, TensorMap* exported,
                             Construct construct) {
  WeightSource whole = source;
  BindReport plan = first_pass(whole, options, construct);
  if (options.allow_unused) plan.unused.clear();
  if (!plan.ok()) throw BindError(whole.origin, std::move(plan));
  Binder binder(whole, options, plan, exported);
  construct(binder);
  binder.finish_progress();
}

}  // namespace lamina::detail
