#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <lamina/generate/detail/mailbox.hpp>
#include <lamina/generate/detail/prefix_store.hpp>
#include <lamina/generate/detail/stream.hpp>

namespace lamina::detail {

/// One request inside an engine. Its parts point at each other, so it never moves.
template <Backend B>
struct Job {
  Job(std::span<const TokenId> ids, GenerateOptions given, AdapterUse<B> adapted, Index vocab_size)
      : options(std::move(given)),
        answer(options, vocab_size, [this](const Piece& piece) { mailbox->post(piece); }),
        adapter_use(std::move(adapted)),
        prompt(ids.begin(), ids.end()) {
    answer.result().prompt_tokens = std::ssize(prompt);
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() = default;

  /// The prompt, and the answer so far.
  std::span<const TokenId> text() const { return stream ? stream->text : prompt; }

  /// What of it a computed prefix can spare. The last id always runs, as its logits are needed.
  std::span<const TokenId> reusable_text() const { return text().first(text().size() - 1); }

  bool over() const { return error || answer.ended(); }

  /// Runs something that is this request's alone to fail by.
  void attempt(FunctionRef<void()> action) {
    try {
      if (!over()) action();
    } catch (...) {
      error = std::current_exception();
    }
  }

  std::shared_ptr<Mailbox> mailbox = std::make_shared<Mailbox>();
  GenerateOptions options;
  Answer answer;
  AdapterUse<B> adapter_use;
  std::vector<TokenId> prompt;
  std::optional<State<B>> state;    ///< While it runs.
  std::optional<Stream<B>> stream;  ///< From its first step on, even if it must wait again.
  std::exception_ptr error;
  bool passed_over = false;  ///< Its prompt got no rows in the last step, so nobody should wait for it.
};

}  // namespace lamina::detail
