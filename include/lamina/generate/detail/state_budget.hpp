#pragma once

#include <algorithm>
#include <limits>

#include <lamina/generate/language_model.hpp>
#include <lamina/generate/request.hpp>

namespace lamina::detail {

/// The states that an engine makes, and the memory that they share. One state of full capacity always fits.
struct StateBudget {
  StateOptions options;
  CachePlan plan;
  Index bytes = 0;
  bool cut = false;  ///< The capacity is less than was asked for.

  /// The room to take for `positions`, when at most `more` can follow.
  Index room_for(Index positions, Index more) const {
    const Index grown = plan.grown_room(positions);
    return plan.least_room(more < grown - positions ? positions + more : grown);
  }
};

template <Backend B>
StateBudget budget_states(const Context<B>& ctx, const ModelRef<B>& model, const EngineOptions& engine,
                          StateOptions options) {
  const auto plan_for = [&] { return CachePlan(StateAccess::cache(model.make_state(ctx, options)).plan()); };
  const CachePlan asked = plan_for();
  const Index full = std::max<Index>(1, asked.bytes(asked.capacity()));
  const Index bytes =
      engine.memory_bytes.value_or(full * std::min(engine.max_streams, std::numeric_limits<Index>::max() / 2 / full));
  if (bytes >= full) return {options, asked, bytes};
  Index fits = 0;
  for (Index too_many = asked.capacity(); too_many - fits > 1;) {
    const Index middle = fits + (too_many - fits) / 2;
    (asked.bytes(middle) <= bytes ? fits : too_many) = middle;
  }
  if (fits == 0) throw InputError("an engine's memory_bytes is ", bytes, "; the smallest state takes ", asked.bytes(1));
  options.capacity = fits;
  return {options, plan_for(), bytes, true};
}

}  // namespace lamina::detail
