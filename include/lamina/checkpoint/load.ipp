#pragma once

#include <optional>
#include <utility>

#include <lamina/checkpoint/detail/key_prefixes.hpp>
#include <lamina/checkpoint/detail/saved_keys.hpp>
#include <lamina/checkpoint/load.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

/// What the second pass reads, and how its keys fit the model.
struct FirstPass {
  Adapted weights;
  BindReport report;
};

inline void check_saved_version(const WeightSource& source) {
  for (const auto& [key, tensor] : source.tensors) {
    const std::string_view version = saved_key::version_in(key).value_or(saved_key::kVersion);
    if (version == saved_key::kVersion) continue;
    throw FileError(source.origin, ": ", key, " is of version ", version,
                    " of lamina's quantised format, and this release reads version ", saved_key::kVersion);
  }
}

inline FirstPass first_pass(WeightSource source, const LoadOptions& options, Construct construct, bool compute) {
  check_saved_version(source);
  restore_wrappers(source, options);
  std::optional<Binder> binder(std::in_place, source, options);
  construct(*binder);
  BindReport report = binder->report();
  // An adapter is fitted to the base's keys, so it joins only once those start as the model's do.
  const bool renamed = add_backbone_prefix(source, report, options.prefix);
  Adapted weights = adapt(source, options, construct, compute);
  for (const std::string& line : weights.source.notices) tell(options.notice, line);
  if (renamed || weights.source.lora) {
    binder.emplace(weights.source, options).changed_by_adapter = weights.changed;
    construct(*binder);
    report = binder->report();
  }
  if (report.missing.empty() && report.mismatched.empty()) binder->check_weight_rules();
  if (!binder->kept_as_saved.empty()) {
    tell(options.notice, source.origin, " was saved quantised, so ", binder->kept_as_saved,
         " and its like keep their format; another one needs the original weights");
  }
  return {std::move(weights), std::move(report)};
}

LAMINA_BODY BindReport match_pass(const WeightSource& source, const LoadOptions& options, Construct construct) {
  return first_pass(source, options, construct, false).report;
}

LAMINA_BODY void both_passes(const WeightSource& source, const LoadOptions& options, Export* exported,
                             Construct construct) {
  auto [weights, plan] = first_pass(source, options, construct, true);
  if (options.allow_unused) plan.unused.clear();
  if (!plan.ok()) throw BindError(weights.source.origin, std::move(plan));
  Binder binder(weights.source, options, plan, exported);
  binder.changed_by_adapter = weights.changed;
  construct(binder);
  if (exported != nullptr) binder.export_unread();
  binder.finish_progress();
}

}  // namespace lamina::detail
