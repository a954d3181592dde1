#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/context.hpp>

namespace lamina {

/// What one layer, or the same layer of every block, has taken.
struct LayerTime {
  double seconds = 0.0;  ///< Without the layers inside it.
  Index calls = 0;
};

/// Times by key prefix, with the first number in each replaced by `*`, so that the blocks of a stack add up.
using Profile = std::map<std::string, LayerTime>;

namespace detail {

/// A layer's name as a Profile has it.
std::string profile_key(std::string_view layer);

}  // namespace detail

/// Times a context's layers while it lives. It waits for the backend around each, and fused projections run apart,
/// so the total is a little above an unobserved run's. A null profile times nothing.
template <Backend B>
class Profiler : Observer<B> {
 public:
  Profiler(Context<B>& ctx, Profile* profile) : Observer<B>(ctx, profile != nullptr), profile_(profile) {}

 private:
  using Clock = std::chrono::steady_clock;

  /// The time since the last event belongs to the innermost open layer.
  void charge(Context<B>& ctx) {
    ctx.synchronize();
    if (!open_.empty()) open_.back()->seconds += std::chrono::duration<double>(Clock::now() - since_).count();
  }

  void enter(Context<B>& ctx, std::string_view layer) override {
    charge(ctx);
    open_.push_back(&(*profile_)[detail::profile_key(layer)]);
    ++open_.back()->calls;
    since_ = Clock::now();
  }

  void leave(Context<B>& ctx, std::string_view /*layer*/, View<B> /*output*/) override {
    charge(ctx);
    open_.pop_back();
    since_ = Clock::now();
  }

  Profile* profile_;
  std::vector<LayerTime*> open_;
  Clock::time_point since_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/observe/profile.ipp>
#endif
