#pragma once

// Which folder each small file of a text model comes from. An adapter's own files win over its base's.
#include <filesystem>
#include <string_view>

#include <lamina/checkpoint/detail/tokenizer_files.hpp>
#include <lamina/generate/generate.hpp>
#include <lamina/pipelines/locate.hpp>
#include <lamina/text/chat.hpp>

namespace lamina::detail {

/// The folders that a text pipeline reads.
struct TextFiles {
  std::filesystem::path tokenizer;
  std::filesystem::path chat_template;
  std::filesystem::path special_tokens;  ///< The spellings that the template gets, such as `eos_token`.
};

/// Whether a folder says which tokens a template gets as `eos_token` and the like, if only by its vocabulary.
inline bool has_special_tokens(const std::filesystem::path& folder) {
  return has_tokenizer(folder) || is_present(folder / kTokenizerConfigJson);
}

/// `named` is the folder that the caller chose for the tokenizer and the template, or is empty.
inline TextFiles find_text_files(const LocatedModel& model, const std::filesystem::path& named) {
  if (!named.empty()) return {named, named, named};
  const std::filesystem::path& adapter = model.options.load.adapter;
  if (adapter.empty()) return {model.folder, model.folder, model.folder};
  const auto choose = [&](bool adapter_has_it) { return adapter_has_it ? adapter : model.folder; };
  return {.tokenizer = choose(has_tokenizer(adapter)),
          .chat_template = choose(text::detail::has_chat_template(adapter)),
          .special_tokens = choose(has_special_tokens(adapter))};
}

/// The same for a caller that loads no weights. If the folder `suffices`, an adapter's base is not looked for.
inline TextFiles find_text_files_alone(const std::filesystem::path& folder, const PipelineOptions& options,
                                       bool suffices) {
  if (suffices) return find_text_files({folder, options}, {});
  PipelineOptions small = options;
  if (options.resolve) {
    small.resolve = [&](std::string_view name, hub::Files /*files*/) {
      return options.resolve(name, hub::Files::tokenizer);
    };
  }
  return find_text_files(locate(folder, small), {});
}

inline text::Chat open_chat_format(const TextFiles& files, const text::Tokenizer& tokenizer) {
  if (!text::detail::has_chat_template(files.chat_template)) {
    return text::Chat::recognise(files.chat_template, tokenizer);
  }
  return {tokenizer, text::ChatTemplate(files.chat_template, files.special_tokens)};
}

inline GenerateOptions read_generation_options(const LocatedModel& model) {
  const LoadOptions& load = model.options.load;
  const bool adapter_has_them = !load.adapter.empty() && is_present(load.adapter / "generation_config.json");
  return read_generation(adapter_has_them ? load.adapter : model.folder, load.notice, true);
}

}  // namespace lamina::detail
