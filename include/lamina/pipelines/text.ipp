#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include <lamina/backends/cpu.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/detail/text_files.hpp>
#include <lamina/pipelines/text.hpp>
#include <lamina/pipelines/text_families.hpp>
#include <lamina/text/stream_decoder.hpp>

namespace lamina {

class TextPipeline::Session {
 public:
  /// Whatever can be wrong with the small files is found before the weights load.
  Session(const detail::TextJob& job, const LocatedModel& model, const TextOptions& text)
      : files_(detail::find_text_files(model, text.tokenizer)),
        tokenizer_(files_.tokenizer),
        generation_(detail::read_generation_options(model)) {
    if (tokenizer_.eos()) generation_.stop_ids.push_back(*tokenizer_.eos());
    if (text.require_chat_format) format();
    stream_ = job.open(model.folder, model.options);
  }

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

  const text::Chat& format() {
    if (!format_) format_.emplace(detail::open_chat_format(files_, tokenizer_));
    return *format_;
  }

  /// Rewinds the stream to what it shares with `prompt`, and returns that length. The last id always runs again, as
  /// its logits are needed.
  Index reuse_cache(std::span<const TokenId> prompt) {
    if (prompt.empty()) throw InputError("the prompt is empty");
    if (std::ssize(prompt) > stream_->capacity()) {
      throw CapacityError("the context is full: the prompt has ", prompt.size(), " tokens, and the capacity is ",
                          stream_->capacity());
    }
    const Index kept = stream_->rewind(std::ranges::mismatch(fed_, prompt.first(prompt.size() - 1)).in1 - fed_.begin());
    fed_.assign(prompt.begin(), prompt.end());
    return kept;
  }

  TextReply answer(std::span<const TokenId> prompt, std::span<const TokenId> more_stop_ids, text::StreamDecoder decoder,
                   const TextCallback& on_text) {
    const Answering answering(busy_);
    GenerateOptions options = generation_;
    options.stop_ids.insert(options.stop_ids.end(), more_stop_ids.begin(), more_stop_ids.end());
    TextReply reply{.prompt_tokens = std::ssize(prompt), .reused_tokens = reuse_cache(prompt)};
    const auto say = [&](const std::string& piece) {
      reply.text += piece;
      return piece.empty() || on_text(piece);
    };
    const Clock::time_point start = Clock::now();
    std::optional<Clock::time_point> first_token;
    Generation result = stream_->generate(prompt, options, [&](TokenId id) {
      if (!first_token) first_token = Clock::now();
      fed_.push_back(id);
      return say(decoder.push(id));
    });
    const Clock::time_point end = Clock::now();
    if (result.reason != StopReason::cancelled) say(decoder.finish());
    ++generation_.sampling.seed;
    reply.tokens = std::move(result.tokens);
    reply.reason = result.reason;
    reply.prompt_seconds = std::chrono::duration<double>(first_token.value_or(end) - start).count();
    reply.answer_seconds = std::chrono::duration<double>(end - first_token.value_or(end)).count();
    return reply;
  }

  detail::TextFiles files_;
  text::Tokenizer tokenizer_;
  GenerateOptions generation_;
  std::optional<text::Chat> format_;
  std::vector<text::Message> messages_;
  text::ChatOptions chat_options_;
  std::unique_ptr<detail::TokenStream> stream_;
  std::vector<TokenId> fed_;  // Each id is noted before it runs, so the stream holds a prefix even after an exception.
  bool busy_ = false;
};

LAMINA_BODY TextPipeline::TextPipeline(const std::filesystem::path& folder, const PipelineOptions& options,
                                       const TextOptions& text)
    : TextPipeline(text_families<Cpu>(), folder, options, text) {}

LAMINA_BODY TextPipeline::TextPipeline(const Families& families, const std::filesystem::path& folder,
                                       const PipelineOptions& options, const TextOptions& text) {
  const LocatedModel model = locate(folder, options);
  session_ = std::make_unique<Session>(families.job_for<detail::TextJob>(model.folder), model, text);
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
  TextReply answer = reply(conversation, on_text);
  messages().insert(messages().end(), {conversation.back(), {text::Role::assistant, answer.text}});
  return answer;
}

LAMINA_BODY TextReply TextPipeline::reply(std::span<const text::Message> conversation, const TextCallback& on_text) {
  const text::Chat& format = session_->format();
  const std::vector<TokenId> ids = format.encode(conversation, chat_options());
  return session_->answer(ids, format.stop_ids(), text::StreamDecoder(tokenizer()), on_text);
}

LAMINA_BODY TextReply TextPipeline::complete(std::string_view prompt, const TextCallback& on_text) {
  const std::vector<TokenId> ids = tokenizer().encode(prompt, {.add_special_tokens = true});
  // Decoded after its prompt, the continuation keeps its leading space.
  text::StreamDecoder decoder(tokenizer());
  for (const TokenId id : ids) decoder.push(id);
  return session_->answer(ids, {}, std::move(decoder), on_text);
}

LAMINA_BODY std::vector<text::Message>& TextPipeline::messages() { return session_->messages_; }
LAMINA_BODY const std::vector<text::Message>& TextPipeline::messages() const { return session_->messages_; }
LAMINA_BODY GenerateOptions& TextPipeline::generation() { return session_->generation_; }
LAMINA_BODY const GenerateOptions& TextPipeline::generation() const { return session_->generation_; }
LAMINA_BODY text::ChatOptions& TextPipeline::chat_options() { return session_->chat_options_; }
LAMINA_BODY const text::ChatOptions& TextPipeline::chat_options() const { return session_->chat_options_; }
LAMINA_BODY const text::Tokenizer& TextPipeline::tokenizer() const { return session_->tokenizer_; }
LAMINA_BODY void TextPipeline::set_chat_format(text::Chat format) { session_->format_ = std::move(format); }

}  // namespace lamina
