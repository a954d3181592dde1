#pragma once

#include <algorithm>

#include <lamina/backends/cpu.hpp>
#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/embed.hpp>
#include <lamina/pipelines/embed_families.hpp>
#include <lamina/text/detail/unicode.hpp>

namespace lamina {

LAMINA_BODY EmbedPipeline::EmbedPipeline(const std::filesystem::path& folder, const PipelineOptions& options)
    : EmbedPipeline(embed_families<Cpu>(), folder, options) {}

LAMINA_BODY EmbedPipeline::EmbedPipeline(const Families& families, const std::filesystem::path& folder,
                                         const PipelineOptions& options)
    : EmbedPipeline(families, locate(folder, options)) {}

LAMINA_BODY EmbedPipeline::EmbedPipeline(const Families& families, const LocatedModel& model)
    : modules_(detail::SentenceModules::read(model.folder)),
      embedder_(families.job_for<detail::EmbedJob>(model.folder).open(model.folder, model.options)),
      tokenizer_(model.folder),
      notice_(model.options.load.notice),
      max_tokens_(std::min(model.options.capacity.value_or(modules_.max_tokens.value_or(embedder_->max_positions())),
                           embedder_->max_positions())) {
  detail::tell_of_lowered_capacity(model.options, embedder_->max_positions());
  const Index least = std::ssize(tokenizer_.encode("", {.add_special_tokens = true})) + 1;
  if (max_tokens_ < least) {
    throw InputError("a context of ", max_tokens_, " tokens is outside this model's ", least, " to ",
                     embedder_->max_positions());
  }
  if (!modules_.declared)
    detail::tell(notice_, model.folder, " has no modules.json, so a vector is the mean of the rows");
}

LAMINA_BODY void EmbedPipeline::check(const Families& families, const std::filesystem::path& folder) {
  families.check<detail::EmbedJob>(folder);
}

LAMINA_BODY std::vector<TokenId> EmbedPipeline::ids_of(const std::string& text) {
  std::string whole = modules_.prompt + text;
  if (modules_.lower_case && text::detail::is_utf8(whole))
    whole = text::detail::lowered(whole);  // Else encode() refuses it.
  const auto encode = [&](bool framed) { return tokenizer_.encode(whole, {framed, false}); };
  std::vector<TokenId> ids = encode(true);
  ++texts_;
  if (const Index excess = std::ssize(ids) - max_tokens_; excess > 0) {
    detail::tell(notice_, "text ", texts_, " has ", ids.size(), " tokens, and is cut to ", max_tokens_);
    const auto end = std::ranges::search(ids, encode(false)).end();  // What the tokenizer puts after a text stays.
    ids.erase(end - excess, end);
  }
  return ids;
}

LAMINA_BODY std::vector<std::vector<float>> EmbedPipeline::embed(std::span<const std::string> texts) {
  constexpr Index step_rows = 512;  // Enough to fill the products, and few enough to stay in the caches.
  std::vector<std::vector<float>> vectors;
  std::vector<TokenId> ids;
  std::vector<Index> lengths;
  const auto run = [&] {
    const std::vector<float> all = embedder_->embed(ids, lengths, modules_);
    detail::check_result(all);
    const Index width = std::ssize(all) / std::ssize(lengths);
    for (auto first = all.begin(); first != all.end(); first += width) vectors.emplace_back(first, first + width);
    ids.clear();
    lengths.clear();
  };
  for (const std::string& text : texts) {
    const std::vector<TokenId> own = ids_of(text);
    if (!ids.empty() && std::ssize(ids) + std::ssize(own) > step_rows) run();
    ids.insert(ids.end(), own.begin(), own.end());
    lengths.push_back(std::ssize(own));
  }
  if (!lengths.empty()) run();
  return vectors;
}

}  // namespace lamina
