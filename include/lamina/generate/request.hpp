#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <optional>

#include <lamina/core/error.hpp>
#include <lamina/generate/generation.hpp>

namespace lamina {
namespace detail {
class Mailbox;
}

/// How much an engine takes on.
struct EngineOptions {
  Index max_streams = 16;    ///< The requests that run at once; the others wait in their order.
  Index max_requests = 256;  ///< Running or waiting. One more is refused with QueueFull.
  /// For the states of running requests and of kept prefixes. By default it is that of max_streams full states.
  std::optional<Index> memory_bytes = {};
  Index max_prefixes = 32;  ///< The ended requests whose states are kept for reuse, while memory allows.
  /// The rows of prompts in one step while other requests are answering. By default a quarter of a state's step_rows.
  std::optional<Index> prompt_rows = {};
};

/// What an engine held after its last step.
struct EngineLoad {
  Index running = 0;
  Index waiting = 0;
  Index bytes = 0;  ///< Of the states, kept prefixes included.
};

/// An engine has EngineOptions::max_requests already.
class QueueFull : public ResourceError {
 public:
  using ResourceError::ResourceError;
};

/// An answer that an engine is working on. It waits here until it is read, so a reader that is slow or throws holds up
/// no other request. Destroying it cancels the work. It may outlive the engine.
class Request {
 public:
  /// For engines.
  explicit Request(std::shared_ptr<detail::Mailbox> mailbox);
  Request(Request&& other) noexcept;
  Request& operator=(Request&& other) noexcept;
  ~Request();

  /// Gives `on_piece` the answer as it comes, on the calling thread, and returns it whole. Throws what made the request
  /// fail. If `on_piece` returns false or throws, the request is cancelled and nothing more is passed on.
  Generation wait(const PieceCallback& on_piece = {});

  /// The same for at most `patience`. Returns nothing if the answer has not ended by then.
  std::optional<Generation> wait_for(std::chrono::milliseconds patience, const PieceCallback& on_piece = {});

  /// Ends the request at the engine's next step. Unlike the waits, any thread may call it at any time.
  void cancel();

 private:
  void pass_on(const Generation& news, const PieceCallback& on_piece);

  std::shared_ptr<detail::Mailbox> mailbox_;
  std::exception_ptr error_;
  bool refused_ = false;  // The reader has asked for no more.
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/generate/request.ipp>
#endif
