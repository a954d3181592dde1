#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/pipelines/detail/text_files.hpp>
#include <lamina/pipelines/detail/text_job.hpp>
#include <lamina/pipelines/text.hpp>
#include <lamina/text/stream_decoder.hpp>

namespace lamina::detail {

/// What TextPipeline and TextEngine share: an opened folder, and the way from text to a prompt and its options. Threads
/// may call its const members at once.
class TextFront {
 public:
  struct Question {
    std::vector<TokenId> prompt;
    GenerateOptions options;
  };

  /// Whatever can be wrong with the small files is found before the weights load.
  TextFront(const Families& families, const LocatedModel& model, const TextOptions& text)
      : job_(families.job_for<TextJob>(model.folder)),
        files_(find_text_files(model, text.tokenizer)),
        tokenizer_(files_.tokenizer),
        defaults_(read_generation_options(model)) {
    if (tokenizer_.eos()) defaults_.stop_ids.push_back(*tokenizer_.eos());
    if (text.require_chat_format) format();
    const LocatedModel draft = text.draft.empty() ? LocatedModel() : locate_draft(families, model, text.draft);
    model_ = job_.open(model.folder, model.options, nullptr);
    if (text.draft.empty()) return;
    defaults_.draft_cost += static_cast<float>(stored_bytes(draft.folder) / std::max(1.0, stored_bytes(model.folder)));
    defaults_.drafter = families.job_for<TextJob>(draft.folder).open(draft.folder, draft.options, &*model_)->drafter();
  }

  AnyTextModel& model() const { return *model_; }
  const text::Tokenizer& tokenizer() const { return tokenizer_; }
  const GenerateOptions& defaults() const { return defaults_; }
  void set_format(text::Chat format) { format_ = std::move(format); }

  JsonMatcher json_matcher(const JsonSchema& schema) const { return {schema, token_bytes()}; }

  Question reply(std::span<const text::Message> conversation, const text::ChatOptions& chat,
                 GenerateOptions options) const {
    const text::Chat& chat_format = format();
    std::vector<TokenId> prompt = chat_format.encode(conversation, chat);
    for (const TokenId id : chat_format.stop_ids()) options.stop_ids.push_back(id);
    give_decoder(options, {});
    return {std::move(prompt), std::move(options)};
  }

  Question complete(std::string_view text, GenerateOptions options) const {
    std::vector<TokenId> prompt = tokenizer_.encode(text, {.add_special_tokens = true});
    give_decoder(options, prompt);  // Decoded after its prompt, the continuation keeps its leading space.
    return {std::move(prompt), std::move(options)};
  }

 private:
  const text::Chat& format() const {
    const std::scoped_lock lock(mutex_);
    if (!format_) format_.emplace(open_chat_format(files_, tokenizer_));
    return *format_;
  }

  const TokenBytes& token_bytes() const {
    const std::scoped_lock lock(mutex_);
    if (bytes_) return *bytes_;
    std::vector<std::string> table(tokenizer_.size());
    for (TokenId id = 0; id < tokenizer_.size(); ++id) table[id] = tokenizer_.bytes(id);
    return bytes_.emplace(std::move(table));
  }

  /// JSON must come out as the matcher saw it.
  void give_decoder(GenerateOptions& options, std::span<const TokenId> after) const {
    if (options.decoder) return;
    options.decoder = text::StreamDecoder(tokenizer_, {.clean_up_spaces = !options.json});
    for (const TokenId id : after) options.decoder.push(id);
  }

  static double stored_bytes(const std::filesystem::path& folder) {
    const WeightSource source = open_checkpoint(folder);
    double bytes = 0.0;
    for (const auto& [key, tensor] : source.tensors) bytes += static_cast<double>(tensor.bytes().size());
    return bytes;
  }

  /// The draft is loaded like the model, but for the model's adapter and what names its keys.
  LocatedModel locate_draft(const Families& families, const LocatedModel& model,
                            const std::filesystem::path& named) const {
    PipelineOptions options = model.options;
    const LoadOptions& load = model.options.load;
    options.load = {.weights = load.weights, .threads = load.threads, .progress = load.progress, .notice = load.notice};
    LocatedModel draft = locate(named, options);
    families.check<TextJob>(draft.folder);
    const std::filesystem::path folder = find_text_files(draft, {}).tokenizer;
    if (!has_tokenizer(folder)) return draft;
    const text::Tokenizer other(folder);
    for (TokenId id = 0; id < std::min(other.size(), tokenizer_.size()); ++id) {
      const std::string ours = tokenizer_.bytes(id);
      const std::string theirs = other.bytes(id);
      if (ours != theirs && !ours.empty() && !theirs.empty())
        throw ConfigError(named, ": a draft model needs the model's tokenizer, but token ", id, " differs");
    }
    return draft;
  }

  TextJob job_;
  TextFiles files_;
  text::Tokenizer tokenizer_;
  GenerateOptions defaults_;
  std::shared_ptr<AnyTextModel> model_;
  mutable std::mutex mutex_;  // Guards what is made at its first use.
  mutable std::optional<text::Chat> format_;
  mutable std::optional<TokenBytes> bytes_;
};

}  // namespace lamina::detail
