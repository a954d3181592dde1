#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

#include <lamina/checkpoint/load_options.hpp>
#include <lamina/core/backend.hpp>
#include <lamina/core/error.hpp>
#include <lamina/core/notice.hpp>
#include <lamina/hub/options.hpp>

namespace lamina {

/// How any pipeline opens its folder.
struct PipelineOptions {
  LoadOptions load;
  ContextOptions context;
  std::optional<Index> capacity;  ///< The most positions of a stream; see capacity_for().
  /// Gives the folder of another checkpoint that a config names, such as a codec or a tokenizer.
  /// It may call `hub::resolve`. Without it such a name must be a folder.
  std::function<std::filesystem::path(std::string_view name, hub::Files files)> resolve;

  /// `capacity`, or else the least of 4096 and the positions that the model was made for.
  Index capacity_for(Index model_limit) const { return capacity.value_or(std::min<Index>(4096, model_limit)); }
};

namespace detail {

/// For a model that cannot pass `limit` positions.
inline void tell_of_lowered_capacity(const PipelineOptions& options, Index limit) {
  if (options.capacity > limit)
    tell(options.load.notice, "the model takes at most ", limit, " positions, so that is the context, and not ",
         *options.capacity);
}

/// For a model that was made for `limit` positions, and runs past them unless its RoPE is dynamic.
inline void tell_of_excess_capacity(const PipelineOptions& options, Index limit, bool dynamic_rope = false) {
  if (options.capacity > limit) {
    tell(options.load.notice, "the model was made for ", limit, " positions, not ", *options.capacity,
         dynamic_rope ? ", and its dynamic RoPE is refused past them" : ", and may err past them");
  }
}

}  // namespace detail
}  // namespace lamina
