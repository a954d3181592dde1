#pragma once

// Texts in and vectors out, from a folder of any text encoder. It needs lamina::text.
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <lamina/pipelines/embed_family.hpp>
#include <lamina/pipelines/locate.hpp>
#include <lamina/text/tokenizer.hpp>

namespace lamina {

/// A loaded text encoder, for one caller at a time. It pools and normalises as the folder's `modules.json` says, and
/// without one takes the mean of the rows.
class EmbedPipeline {
 public:
  /// Opens a folder of a stock family on the Cpu backend.
  explicit EmbedPipeline(const std::filesystem::path& folder, const PipelineOptions& options = {});

  /// Opens a folder of one of `families`, such as `embed_families<Cuda>()`.
  EmbedPipeline(const Families& families, const std::filesystem::path& folder, const PipelineOptions& options = {});

  /// Refuses a folder that its configs alone show to be of no use here, as hub::Options::check may.
  static void check(const Families& families, const std::filesystem::path& folder);

  /// The folder's limit, or PipelineOptions::capacity. A longer text loses its end, with a notice.
  Index max_tokens() const { return max_tokens_; }

  /// A vector for each UTF-8 text. Text that spells a special token stays text.
  std::vector<std::vector<float>> embed(std::span<const std::string> texts);

 private:
  EmbedPipeline(const Families& families, const LocatedModel& model);

  std::vector<TokenId> ids_of(const std::string& text);

  detail::SentenceModules modules_;
  std::unique_ptr<detail::Embedder> embedder_;
  text::Tokenizer tokenizer_;
  NoticeCallback notice_;
  Index max_tokens_;
  Index texts_ = 0;  // So far.
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/embed.ipp>
#endif
