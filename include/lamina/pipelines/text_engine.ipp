#pragma once

#include <map>
#include <mutex>
#include <utility>

#include <lamina/backends/cpu.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/detail/text_front.hpp>
#include <lamina/pipelines/text_engine.hpp>
#include <lamina/pipelines/text_families.hpp>

namespace lamina {

class TextEngine::Service {
 public:
  Service(const Families& families, const LocatedModel& model, const TextOptions& text, const EngineOptions& engine)
      : front_(families, model, text), engine_(front_.model().start_engine(engine)) {
    if (engine.memory_bytes && engine_->capacity() < front_.model().capacity()) {
      detail::tell(model.options.load.notice, "with this memory_bytes a request can have ", engine_->capacity(),
                   " positions, not ", front_.model().capacity());
    }
  }

 private:
  friend class TextEngine;

  std::shared_ptr<const void> adapter_named(const std::string& name) const {
    if (name.empty()) return nullptr;
    const std::scoped_lock lock(mutex_);
    const auto found = adapters_.find(name);
    if (found == adapters_.end()) throw InputError("there is no adapter named \"", name, "\"");
    return found->second;
  }

  Request submit(detail::TextFront::Question question, const TextRequestOptions& options) const {
    return engine_->submit(question.prompt, std::move(question.options), adapter_named(options.adapter),
                           options.adapter_scale);
  }

  detail::TextFront front_;
  mutable std::mutex mutex_;  // Guards the adapters.
  std::map<std::string, std::shared_ptr<const void>> adapters_;
  std::unique_ptr<detail::AnyEngine> engine_;
};

LAMINA_BODY TextEngine::TextEngine(const std::filesystem::path& folder, const PipelineOptions& options,
                                   const TextOptions& text, const EngineOptions& engine)
    : TextEngine(text_families<Cpu>(), folder, options, text, engine) {}

LAMINA_BODY TextEngine::TextEngine(const Families& families, const std::filesystem::path& folder,
                                   const PipelineOptions& options, const TextOptions& text, const EngineOptions& engine)
    : service_(std::make_unique<Service>(families, locate(folder, options), text, engine)) {}

LAMINA_BODY TextEngine::TextEngine(TextEngine&& other) noexcept = default;
LAMINA_BODY TextEngine& TextEngine::operator=(TextEngine&& other) noexcept = default;
LAMINA_BODY TextEngine::~TextEngine() = default;

LAMINA_BODY TextRequestOptions TextEngine::defaults() const { return {service_->front_.defaults()}; }

LAMINA_BODY Request TextEngine::reply(std::span<const text::Message> conversation, TextRequestOptions options) {
  return service_->submit(service_->front_.reply(conversation, options.chat, std::move(options.generation)), options);
}

LAMINA_BODY Request TextEngine::complete(std::string_view prompt, TextRequestOptions options) {
  if (!options.chat.tools.empty() || !options.chat.variables.empty())
    throw InputError("tools and template variables need a chat format, so they do not go with complete()");
  return service_->submit(service_->front_.complete(prompt, std::move(options.generation)), options);
}

LAMINA_BODY void TextEngine::add_adapter(const std::string& name, const std::filesystem::path& folder) {
  if (name.empty()) throw InputError("an adapter needs a name");
  std::shared_ptr<const void> adapter = service_->front_.model().adapter_in(folder);
  const std::scoped_lock lock(service_->mutex_);
  service_->adapters_[name].swap(adapter);
}

LAMINA_BODY JsonMatcher TextEngine::json_matcher(const JsonSchema& schema) const {
  return service_->front_.json_matcher(schema);
}

LAMINA_BODY const text::Tokenizer& TextEngine::tokenizer() const { return service_->front_.tokenizer(); }
LAMINA_BODY Index TextEngine::capacity() const { return service_->engine_->capacity(); }
LAMINA_BODY EngineLoad TextEngine::load() const { return service_->engine_->load(); }

}  // namespace lamina
