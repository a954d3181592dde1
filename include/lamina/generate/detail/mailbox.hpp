#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>

#include <lamina/generate/generation.hpp>

namespace lamina::detail {

/// Carries one answer from the engine's thread to its reader, and a cancellation back. The engine never waits for it.
class Mailbox {
 public:
  struct Content {
    Generation news;  ///< The pieces that have not been read, joined.
    std::optional<Generation> result;
    std::exception_ptr error;
  };

  void post(const Piece& piece) {
    change([&] {
      Generation& news = content_.news;
      news.tokens.insert(news.tokens.end(), piece.tokens.begin(), piece.tokens.end());
      news.scores.insert(news.scores.end(), piece.scores.begin(), piece.scores.end());
      news.text += piece.text;
    });
  }

  void close(Generation result, std::exception_ptr error) {
    change([&] {
      content_.result = std::move(result);
      content_.error = std::exchange(error, {});
    });
  }

  /// Waits for news or the end. The result stays for later calls.
  Content take(std::chrono::steady_clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline, [&] {
      return content_.result || !content_.news.tokens.empty() || !content_.news.text.empty();
    });
    return {std::exchange(content_.news, {}), content_.result, std::exchange(content_.error, {})};
  }

  void cancel() { cancelled_ = true; }
  bool cancelled() const { return cancelled_; }

 private:
  void change(auto edit) {
    {
      const std::scoped_lock lock(mutex_);
      edit();
    }
    changed_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Content content_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace lamina::detail
