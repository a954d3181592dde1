#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <utility>

#include <lamina/generate/engine.hpp>
#include <lamina/generate/generate.hpp>
#include <lamina/generate/model_drafter.hpp>

namespace lamina::detail {

/// An Engine, whatever its backend. An adapter is one that its model has loaded, or null.
class AnyEngine {
 public:
  virtual ~AnyEngine() = default;

  virtual Request submit(std::span<const TokenId> prompt, GenerateOptions options, std::shared_ptr<const void> adapter,
                         float scale) = 0;
  virtual Index capacity() const = 0;
  virtual EngineLoad load() const = 0;
};

/// A loaded language model with its context, whatever its type and backend. It has one stream of its own.
class AnyTextModel : public std::enable_shared_from_this<AnyTextModel> {
 public:
  virtual ~AnyTextModel() = default;

  /// An address that stands for the type of its backend.
  virtual const void* backend() const = 0;
  virtual Index capacity() const = 0;

  /// Keeps the stream's first `positions`, or none if a window has overwritten them. Returns how many it kept.
  virtual Index rewind(Index positions) = 0;

  /// Continues `prompt`, whose start the stream already holds.
  virtual Generation generate(std::span<const TokenId> prompt, const GenerateOptions& options,
                              const PieceCallback& on_piece) = 0;

  /// It keeps the model alive.
  virtual Drafter drafter() = 0;

  /// The model must outlive it.
  virtual std::unique_ptr<AnyEngine> start_engine(const EngineOptions& options) = 0;

  virtual std::shared_ptr<const void> adapter_in(const std::filesystem::path& folder) const = 0;
};

template <Backend B>
class EngineOn final : public AnyEngine {
 public:
  EngineOn(Context<B>& ctx, const ModelRef<B>& model, const EngineOptions& options, Index capacity)
      : engine_(ctx, model, options, {.capacity = capacity}) {}

  Request submit(std::span<const TokenId> prompt, GenerateOptions options, std::shared_ptr<const void> adapter,
                 float scale) override {
    return engine_.submit(prompt, std::move(options), std::static_pointer_cast<const Adapter<B>>(adapter), scale);
  }

  Index capacity() const override { return engine_.capacity(); }
  EngineLoad load() const override { return engine_.load(); }

 private:
  Engine<B> engine_;
};

template <Backend B>
class TextModelOn final : public AnyTextModel {
 public:
  using LoadAdapter = std::function<std::shared_ptr<const Adapter<B>>(const std::filesystem::path&)>;

  template <class Model>
  TextModelOn(std::shared_ptr<Context<B>> ctx, const std::shared_ptr<const Model>& model, LoadAdapter adapt,
              Index capacity)
      : ctx_(std::move(ctx)),
        owner_(model),
        model_(*model),
        adapt_(std::move(adapt)),
        state_(model_.make_state(*ctx_, {.capacity = capacity})) {}

  /// That of `beside` if it is on this backend, as two sets of threads would fight over the processors.
  static std::shared_ptr<Context<B>> context_for(const ContextOptions& options, const AnyTextModel* beside) {
    if (beside != nullptr && beside->backend() == &kTag) return static_cast<const TextModelOn*>(beside)->ctx_;
    return std::make_shared<Context<B>>(options);
  }

  const void* backend() const override { return &kTag; }
  Index capacity() const override { return state_.capacity(); }

  Index rewind(Index positions) override {
    positions = std::min(positions, state_.position());
    state_.rewind(state_.can_rewind(positions) ? positions : 0);
    return state_.position();
  }

  Generation generate(std::span<const TokenId> prompt, const GenerateOptions& options,
                      const PieceCallback& on_piece) override {
    LoneDecoder<B> decoder(*ctx_, model_, state_, options.sampling);
    decoder.remember(prompt.first(state_.position()));
    return decoder.generate(prompt.subspan(state_.position()), options, on_piece);
  }

  Drafter drafter() override {
    return [alive = shared_from_this(), draft = ModelDrafter<B>(*ctx_, model_, {.capacity = capacity()})](
               std::span<const TokenId> text, Index most) { return draft(text, most); };
  }

  std::unique_ptr<AnyEngine> start_engine(const EngineOptions& options) override {
    return std::make_unique<EngineOn<B>>(*ctx_, model_, options, capacity());
  }

  std::shared_ptr<const void> adapter_in(const std::filesystem::path& folder) const override { return adapt_(folder); }

 private:
  static constexpr char kTag = 0;

  std::shared_ptr<Context<B>> ctx_;
  std::shared_ptr<const void> owner_;
  ModelRef<B> model_;
  LoadAdapter adapt_;
  State<B> state_;
};

}  // namespace lamina::detail
