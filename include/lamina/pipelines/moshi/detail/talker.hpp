#pragma once

#include <memory>
#include <span>

#include <lamina/layers/auto_linear.hpp>
#include <lamina/pipelines/moshi/dialogue.hpp>
#include <lamina/pipelines/talk_family.hpp>

namespace lamina::detail {

template <Backend B>
using StockMoshi = Moshi<B, AutoLinear<B>>;

/// A loaded Moshi with its MoshiDialogue on any backend.
class Dialogue {
 public:
  virtual ~Dialogue() = default;

  virtual MoshiReply step(std::span<const float> frame) = 0;
  virtual void reset() = 0;
};

template <Backend B>
class DialogueOn final : public Dialogue {
 public:
  DialogueOn(const WeightSource& source, const MoshiConfig& config, const PipelineOptions& options,
             const MoshiOptions& talk)
      : ctx_(options.context),
        moshi_(load<StockMoshi<B>>(source, config, options.load)),
        dialogue_(ctx_, moshi_, talk) {}

  MoshiReply step(std::span<const float> frame) override { return dialogue_.step(frame); }
  void reset() override { dialogue_.reset(); }

 private:
  Context<B> ctx_;
  StockMoshi<B> moshi_;
  MoshiDialogue<B, AutoLinear<B>> dialogue_;
};

template <Backend B>
std::unique_ptr<Dialogue> load_dialogue(const WeightSource& source, const MoshiConfig& config,
                                        const PipelineOptions& options, const MoshiOptions& talk) {
  return std::make_unique<DialogueOn<B>>(source, config, options, talk);
}

using LoadDialogue = std::unique_ptr<Dialogue> (*)(const WeightSource&, const MoshiConfig&, const PipelineOptions&,
                                                   const MoshiOptions&);

Family moshi_family(LoadDialogue load_model);

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/moshi/detail/talker.ipp>
#endif
