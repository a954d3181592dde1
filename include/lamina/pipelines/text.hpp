#pragma once

// Text in and text out, from a folder of any text family. It needs lamina::text.
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/generate/generate.hpp>
#include <lamina/pipelines/family.hpp>
#include <lamina/pipelines/options.hpp>
#include <lamina/pipelines/stream_callback.hpp>
#include <lamina/text/chat.hpp>

namespace lamina {

/// What only a TextPipeline or a TextEngine needs to know as it opens.
struct TextOptions {
  std::filesystem::path tokenizer;  ///< The folder of the tokenizer and the chat template, if not the model's.
  /// Throws text::UnknownChatFormat before the weights load. Otherwise the first chat does, and complete() still works.
  bool require_chat_format = false;
  /// The folder of a smaller model with the same tokenizer, which becomes the drafter of the default options.
  std::filesystem::path draft = {};
  /// Lets TextPipeline::chat drop its oldest turns, with a notice, once they leave too little room for an answer.
  bool drop_old_turns = false;
};

/// An answer, and the work that it took.
struct TextReply {
  std::string text;
  std::vector<TokenId> tokens;  ///< Without the stop id.
  StopReason reason = StopReason::max_tokens;
  Index prompt_tokens = 0;
  Index reused_tokens = 0;               ///< The start of the prompt that was in the cache, and did not run again.
  double prompt_seconds = 0.0;           ///< Until the first token was chosen.
  double answer_seconds = 0.0;           ///< From then on, with the time in the callback.
  std::vector<TokenScores> scores = {};  ///< For each token, if the options ask for them.
  Index drafted_tokens = 0;              ///< That a drafter proposed,
  Index accepted_tokens = 0;             ///< and how many of them were right.
};

/// Receives an answer in pieces, each of one or more whole UTF-8 characters.
using TextCallback = StreamCallback<std::string_view>;

/// A loaded text model with its tokenizer and one conversation, for one caller at a time.
///
/// Each call runs only the part of its prompt that follows what the last call left in the cache. A prompt that is
/// longer than the capacity throws CapacityError. After any exception, a callback's too, the pipeline is still usable.
class TextPipeline {
 public:
  /// Opens a folder of a stock text family on the Cpu backend.
  explicit TextPipeline(const std::filesystem::path& folder, const PipelineOptions& options = {},
                        const TextOptions& text = {});

  /// Opens a folder of one of `families`, such as `text_families<Cuda>()`.
  TextPipeline(const Families& families, const std::filesystem::path& folder, const PipelineOptions& options = {},
               const TextOptions& text = {});

  /// Refuses a folder that its configs alone show to be of no use here, as hub::Options::check may.
  static void check(const Families& families, const std::filesystem::path& folder);

  /// The tokenizer that a pipeline on this folder would have, without the weights. If an adapter lacks one,
  /// PipelineOptions::resolve is asked for its base's hub::Files::tokenizer.
  static text::Tokenizer open_tokenizer(const std::filesystem::path& folder, const PipelineOptions& options = {});

  /// The same for the chat template. Throws text::UnknownChatFormat if there is none.
  static text::ChatTemplate open_chat_template(const std::filesystem::path& folder,
                                               const PipelineOptions& options = {});

  TextPipeline(TextPipeline&& other) noexcept;
  TextPipeline& operator=(TextPipeline&& other) noexcept;
  ~TextPipeline();

  /// Answers the user's next turn, and adds both to messages(). An answer that was stopped is added as far as it got,
  /// and a call that throws adds nothing.
  TextReply chat(std::string_view question, const TextCallback& on_text = {});

  /// Answers a conversation that the caller keeps, and leaves messages() alone.
  TextReply reply(std::span<const text::Message> conversation, const TextCallback& on_text = {});

  /// Continues plain text, with no chat format.
  TextReply complete(std::string_view prompt, const TextCallback& on_text = {});

  /// The conversation of chat(). Change it freely between calls: add a system message, or drop old turns.
  std::vector<text::Message>& messages();
  const std::vector<text::Message>& messages() const;

  /// The options of the next answer, at first the folder's defaults. The seed goes up by one after each answer.
  GenerateOptions& generation();
  const GenerateOptions& generation() const;

  /// The tools and variables that the chat template gets in chat() and reply(). There are none at first.
  text::ChatOptions& chat_options();
  const text::ChatOptions& chat_options() const;

  const text::Tokenizer& tokenizer() const;

  /// A matcher over this vocabulary, for GenerateOptions::json. By default it takes any JSON.
  JsonMatcher json_matcher(const JsonSchema& schema = {}) const;

  /// Uses this chat format in place of the folder's.
  void set_chat_format(text::Chat format);

 private:
  class Session;

  std::unique_ptr<Session> session_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/text.ipp>
#endif
