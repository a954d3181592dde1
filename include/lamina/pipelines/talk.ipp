#pragma once

#include <algorithm>
#include <utility>

#include <lamina/backends/cpu.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/detail/audio_checks.hpp>
#include <lamina/pipelines/detail/open_tokenizer.hpp>
#include <lamina/pipelines/talk.hpp>
#include <lamina/pipelines/talk_families.hpp>

namespace lamina {

LAMINA_BODY TalkPipeline::TalkPipeline(const std::filesystem::path& folder, const PipelineOptions& options,
                                       const TalkOptions& talk)
    : TalkPipeline(talk_families<Cpu>(), folder, options, talk) {}

LAMINA_BODY TalkPipeline::TalkPipeline(const Families& families, const std::filesystem::path& folder,
                                       const PipelineOptions& options, const TalkOptions& talk)
    : talker_(detail::open_job<detail::TalkJob>(families, folder, options, talk, &detail::open_tokenizer)) {
  if (frame_size() < 1) throw InputError(folder, ": a frame has ", frame_size(), " samples; expected 1 or more");
}

LAMINA_BODY void TalkPipeline::check(const Families& families, const std::filesystem::path& folder) {
  families.check<detail::TalkJob>(folder);
}

LAMINA_BODY TalkReply TalkPipeline::push(std::span<const float> samples) {
  detail::check_samples(samples);
  if (ended_) reset();
  ended_ = true;  // It stays so if a frame throws.
  // `samples` may be the last reply, so that stays whole until all of it is heard.
  heard_.insert(heard_.end(), samples.begin(), samples.end());
  said_.clear();
  std::string text;
  std::span<const float> left = heard_;
  for (; std::ssize(left) >= frame_size(); left = left.subspan(frame_size())) {
    const TalkReply reply = talker_->step(left.first(frame_size()));
    said_.insert(said_.end(), reply.samples.begin(), reply.samples.end());
    text += reply.text;
  }
  heard_.erase(heard_.begin(), heard_.end() - std::ssize(left));
  ended_ = false;
  return {said_, std::move(text)};
}

LAMINA_BODY TalkReply TalkPipeline::finish() {
  if (ended_) return {};
  if (!heard_.empty()) heard_.resize(frame_size());
  TalkReply reply = push({});
  ended_ = true;
  reply.text += talker_->finish();
  return reply;
}

LAMINA_BODY void TalkPipeline::reset() {
  heard_.clear();
  talker_->reset();
  ended_ = false;
}

}  // namespace lamina
