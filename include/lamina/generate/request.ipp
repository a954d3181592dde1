#pragma once

#include <algorithm>
#include <utility>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/generate/detail/mailbox.hpp>
#include <lamina/generate/request.hpp>

namespace lamina {

LAMINA_BODY Request::Request(std::shared_ptr<detail::Mailbox> mailbox) : mailbox_(std::move(mailbox)) {}
LAMINA_BODY Request::Request(Request&& other) noexcept = default;
LAMINA_BODY Request::~Request() { cancel(); }

LAMINA_BODY Request& Request::operator=(Request&& other) noexcept {
  Request taken(std::move(other));  // It leaves with the old work, and cancels it.
  std::swap(mailbox_, taken.mailbox_);
  error_ = taken.error_;
  refused_ = taken.refused_;
  return *this;
}

LAMINA_BODY void Request::cancel() {
  if (mailbox_) mailbox_->cancel();
}

LAMINA_BODY Generation Request::wait(const PieceCallback& on_piece) {
  while (true) {
    if (auto result = wait_for(std::chrono::hours(1), on_piece)) return std::move(*result);
  }
}

LAMINA_BODY std::optional<Generation> Request::wait_for(std::chrono::milliseconds patience,
                                                        const PieceCallback& on_piece) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kLongest = std::chrono::years(100);  // More would overflow the clock.
  if (!mailbox_) throw InputError("this request has been moved from");
  const Clock::time_point deadline = Clock::now() + std::clamp(patience, std::chrono::milliseconds(0), kLongest);
  while (true) {
    detail::Mailbox::Content content = mailbox_->take(deadline);
    if (content.error) error_ = std::exchange(content.error, {});
    pass_on(content.news, on_piece);
    if (error_) std::rethrow_exception(error_);
    if (content.result || Clock::now() >= deadline) return std::move(content.result);
  }
}

LAMINA_BODY void Request::pass_on(const Generation& news, const PieceCallback& on_piece) {
  if (refused_ || (news.tokens.empty() && news.text.empty())) return;
  try {
    refused_ = !on_piece({news.tokens, news.text, news.scores});
  } catch (...) {
    refused_ = true;
    cancel();
    throw;
  }
  if (refused_) cancel();
}

}  // namespace lamina
