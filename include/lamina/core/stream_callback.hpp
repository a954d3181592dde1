#pragma once

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>

namespace lamina {

/// Receives a job's output piece by piece. The function returns false to stop the job, or returns nothing.
template <class Piece>
class StreamCallback {
 public:
  StreamCallback() = default;

  template <std::invocable<Piece> Function>
    requires(!std::same_as<Function, StreamCallback>)
  StreamCallback(Function function) {
    using Result = std::invoke_result_t<Function&, Piece>;
    static_assert(std::is_void_v<Result> || std::same_as<Result, bool>, "a callback returns bool or nothing");
    if constexpr (requires { function.operator bool(); } || std::is_pointer_v<Function>) {
      if (!function) return;
    }
    if constexpr (std::is_void_v<Result>) {
      function_ = [call = std::move(function)](Piece piece) mutable { return call(std::move(piece)), true; };
    } else {
      function_ = std::move(function);
    }
  }

  /// Whether the job should go on.
  bool operator()(Piece piece) const { return !function_ || function_(std::move(piece)); }

 private:
  std::function<bool(Piece)> function_;
};

}  // namespace lamina
