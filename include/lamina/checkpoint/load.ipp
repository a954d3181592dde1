#pragma once

#include <utility>

#include <lamina/checkpoint/load.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

inline BindReport first_pass(const Adapted& weights, const LoadOptions& options, Construct construct) {
  for (const std::string& line : weights.source.notices) tell(options.notice, line);
  Binder binder(weights.source, options);
  binder.changed_by_adapter = weights.changed;
  construct(binder);
  BindReport report = binder.report();
  if (report.missing.empty() && report.mismatched.empty()) binder.check_weight_rules();
  return report;
}

LAMINA_BODY BindReport match_pass(const WeightSource& source, const LoadOptions& options, Construct construct) {
  return first_pass(adapt(source, options, construct, false), options, construct);
}

LAMINA_BODY void both_passes(const WeightSource& source, const LoadOptions& options, TensorMap* exported,
                             Construct construct) {
  const Adapted weights = adapt(source, options, construct, true);
  BindReport plan = first_pass(weights, options, construct);
  if (options.allow_unused) plan.unused.clear();
  if (!plan.ok()) throw BindError(weights.source.origin, std::move(plan));
  Binder binder(weights.source, options, plan, exported);
  binder.changed_by_adapter = weights.changed;
  construct(binder);
  binder.finish_progress();
}

}  // namespace lamina::detail
