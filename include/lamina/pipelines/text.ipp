#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include <lamina/backends/cpu.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/detail/chat_window.hpp>
#include <lamina/pipelines/detail/text_front.hpp>
#include <lamina/pipelines/text.hpp>
#include <lamina/pipelines/text_families.hpp>

namespace lamina {

class TextPipeline::Session {
 public:
  Session(const Families& families, const LocatedModel& model, const TextOptions& text)
      : front_(families, model, text),
        generation_(front_.defaults()),
        drop_old_turns_(text.drop_old_turns),
        notice_(model.options.load.notice) {}

 private:
  friend class TextPipeline;
  using Clock = std::chrono::steady_clock;

  /// Refuses a call from inside a callback, which would rewind the stream under the answer in progress.
  class Answering {
   public:
    explicit Answering(bool& busy) : busy_(busy) {
      if (std::exchange(busy, true)) throw InputError("a pipeline cannot start an answer from inside its own callback");
    }
    Answering(const Answering&) = delete;
    Answering& operator=(const Answering&) = delete;
    ~Answering() { busy_ = false; }

   private:
    bool& busy_;
  };

  /// Rewinds the stream to what it shares with `prompt`, and returns that length. The last id always runs again, as
  /// its logits are needed.
  Index reuse_cache(std::span<const TokenId> prompt) {
    if (prompt.empty()) throw InputError("the prompt is empty");
    if (std::ssize(prompt) > front_.model().capacity()) {
      throw CapacityError("the context is full: the prompt has ", prompt.size(), " tokens, and the capacity is ",
                          front_.model().capacity());
    }
    const Index kept =
        front_.model().rewind(std::ranges::mismatch(fed_, prompt.first(prompt.size() - 1)).in1 - fed_.begin());
    fed_.assign(prompt.begin(), prompt.end());
    return kept;
  }

  /// Drops turns, and returns how many. A question that is too long on its own is left to be refused, with no notice.
  Index make_room(std::vector<text::Message>& conversation) const {
    const auto tokens_of = [&](std::span<const text::Message> messages) {
      return std::ssize(front_.reply(messages, chat_options_, {}).prompt);
    };
    const Index capacity = front_.model().capacity();
    const Index turns = detail::turns_to_drop(conversation, capacity, generation_.max_tokens, tokens_of);
    if (turns == 0) return 0;
    conversation = detail::without_turns(conversation, turns);
    if (tokens_of(conversation) > capacity) return turns;
    detail::tell(notice_, "the chat has filled its context of ", capacity, " tokens, so its oldest ",
                 turns == 1 ? "turn is" : detail::concat(turns, " turns are"), " dropped");
    return turns;
  }

  TextReply answer(const detail::TextFront::Question& question, const TextCallback& on_text) {
    const Answering answering(busy_);
    const Index reused = reuse_cache(question.prompt);
    const Clock::time_point start = Clock::now();
    std::optional<Clock::time_point> first_token;
    Generation result = front_.model().generate(question.prompt, question.options, [&](const Piece& piece) {
      if (!first_token) first_token = Clock::now();
      return piece.text.empty() || on_text(piece.text);
    });
    const Clock::time_point end = Clock::now();
    fed_.insert(fed_.end(), result.tokens.begin(), result.tokens.end());
    ++generation_.sampling.seed;
    return {.text = std::move(result.text),
            .tokens = std::move(result.tokens),
            .reason = result.reason,
            .prompt_tokens = std::ssize(question.prompt),
            .reused_tokens = reused,
            .prompt_seconds = std::chrono::duration<double>(first_token.value_or(end) - start).count(),
            .answer_seconds = std::chrono::duration<double>(end - first_token.value_or(end)).count(),
            .scores = std::move(result.scores),
            .drafted_tokens = result.drafted_tokens,
            .accepted_tokens = result.accepted_tokens};
  }

  detail::TextFront front_;
  GenerateOptions generation_;
  bool drop_old_turns_;
  NoticeCallback notice_;
  std::vector<text::Message> messages_;
  text::ChatOptions chat_options_;
  std::vector<TokenId> fed_;  // The stream agrees with it as far as both go, even after an exception.
  bool busy_ = false;
};

LAMINA_BODY TextPipeline::TextPipeline(const std::filesystem::path& folder, const PipelineOptions& options,
                                       const TextOptions& text)
    : TextPipeline(text_families<Cpu>(), folder, options, text) {}

LAMINA_BODY TextPipeline::TextPipeline(const Families& families, const std::filesystem::path& folder,
                                       const PipelineOptions& options, const TextOptions& text) {
  session_ = std::make_unique<Session>(families, locate(folder, options), text);
}

LAMINA_BODY void TextPipeline::check(const Families& families, const std::filesystem::path& folder) {
  families.check<detail::TextJob>(folder);
}

LAMINA_BODY text::Tokenizer TextPipeline::open_tokenizer(const std::filesystem::path& folder,
                                                         const PipelineOptions& options) {
  return text::Tokenizer(detail::find_text_files_alone(folder, options, detail::has_tokenizer(folder)).tokenizer);
}

LAMINA_BODY text::ChatTemplate TextPipeline::open_chat_template(const std::filesystem::path& folder,
                                                                const PipelineOptions& options) {
  const bool suffices = text::detail::has_chat_template(folder) && detail::has_special_tokens(folder);
  const detail::TextFiles files = detail::find_text_files_alone(folder, options, suffices);
  return {files.chat_template, files.special_tokens};
}

LAMINA_BODY TextPipeline::TextPipeline(TextPipeline&& other) noexcept = default;
LAMINA_BODY TextPipeline& TextPipeline::operator=(TextPipeline&& other) noexcept = default;
LAMINA_BODY TextPipeline::~TextPipeline() = default;

LAMINA_BODY TextReply TextPipeline::chat(std::string_view question, const TextCallback& on_text) {
  std::vector<text::Message> conversation = messages();
  conversation.push_back({text::Role::user, std::string(question)});
  const Index dropped = session_->drop_old_turns_ ? session_->make_room(conversation) : 0;
  TextReply answer = reply(conversation, on_text);
  if (dropped > 0) messages() = detail::without_turns(messages(), dropped);
  messages().insert(messages().end(), {conversation.back(), {text::Role::assistant, answer.text}});
  return answer;
}

LAMINA_BODY TextReply TextPipeline::reply(std::span<const text::Message> conversation, const TextCallback& on_text) {
  return session_->answer(session_->front_.reply(conversation, chat_options(), generation()), on_text);
}

LAMINA_BODY TextReply TextPipeline::complete(std::string_view prompt, const TextCallback& on_text) {
  return session_->answer(session_->front_.complete(prompt, generation()), on_text);
}

LAMINA_BODY JsonMatcher TextPipeline::json_matcher(const JsonSchema& schema) const {
  return session_->front_.json_matcher(schema);
}

LAMINA_BODY std::vector<text::Message>& TextPipeline::messages() { return session_->messages_; }
LAMINA_BODY const std::vector<text::Message>& TextPipeline::messages() const { return session_->messages_; }
LAMINA_BODY GenerateOptions& TextPipeline::generation() { return session_->generation_; }
LAMINA_BODY const GenerateOptions& TextPipeline::generation() const { return session_->generation_; }
LAMINA_BODY text::ChatOptions& TextPipeline::chat_options() { return session_->chat_options_; }
LAMINA_BODY const text::ChatOptions& TextPipeline::chat_options() const { return session_->chat_options_; }
LAMINA_BODY const text::Tokenizer& TextPipeline::tokenizer() const { return session_->front_.tokenizer(); }
LAMINA_BODY void TextPipeline::set_chat_format(text::Chat format) { session_->front_.set_format(std::move(format)); }

}  // namespace lamina
