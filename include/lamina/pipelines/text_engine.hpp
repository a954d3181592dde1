#pragma once

// Text in and text out for many callers at once, from a folder of any text family. It needs lamina::text.
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <lamina/generate/request.hpp>
#include <lamina/pipelines/text.hpp>

namespace lamina {

/// How a TextEngine answers one request.
struct TextRequestOptions {
  GenerateOptions generation;
  text::ChatOptions chat = {};  ///< For reply().
  std::string adapter = {};     ///< A name that add_adapter() was given; empty for the model as it was loaded.
  float adapter_scale = 1.0F;
};

/// An Engine with a tokenizer and a chat format. Any thread may call its members.
class TextEngine {
 public:
  /// Opens a folder of a stock text family on the Cpu backend. PipelineOptions::capacity is that of each request.
  explicit TextEngine(const std::filesystem::path& folder, const PipelineOptions& options = {},
                      const TextOptions& text = {}, const EngineOptions& engine = {});

  /// Opens a folder of one of `families`, such as `text_families<Cuda>()`.
  TextEngine(const Families& families, const std::filesystem::path& folder, const PipelineOptions& options = {},
             const TextOptions& text = {}, const EngineOptions& engine = {});

  TextEngine(TextEngine&& other) noexcept;
  TextEngine& operator=(TextEngine&& other) noexcept;

  /// Cancels the requests that are left.
  ~TextEngine();

  /// The folder's options, to start a request's from. Their seed is 0.
  TextRequestOptions defaults() const;

  /// Starts to answer a conversation. Throws what Engine::submit does, and what the chat format does.
  [[nodiscard]] Request reply(std::span<const text::Message> conversation, TextRequestOptions options);

  /// Starts to continue plain text, with no chat format.
  [[nodiscard]] Request complete(std::string_view prompt, TextRequestOptions options);

  /// Loads a PEFT folder as load_adapter does, in place of any of that name. Requests that have begun keep theirs.
  void add_adapter(const std::string& name, const std::filesystem::path& folder);

  /// A matcher over this vocabulary, for GenerateOptions::json. By default it takes any JSON.
  JsonMatcher json_matcher(const JsonSchema& schema = {}) const;

  const text::Tokenizer& tokenizer() const;

  /// The most positions of one request. If EngineOptions::memory_bytes makes them fewer, there is a notice.
  Index capacity() const;

  EngineLoad load() const;

 private:
  class Service;

  std::unique_ptr<Service> service_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/text_engine.ipp>
#endif
