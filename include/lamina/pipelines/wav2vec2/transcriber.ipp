#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/wav2vec2/transcriber.hpp>

namespace lamina::detail {

/// Where to pass from one window to the next. Two windows may put a letter on different frames, and a cut between
/// those would drop or double it; so it is amid the longest run on which they agree, away from their edges.
inline std::size_t ctc_seam(const std::vector<TokenId>& earlier, const std::vector<TokenId>& later) {
  std::size_t cut = earlier.size() / 2;
  for (std::size_t at = earlier.size() / 4, run = 0, longest = 0; at < earlier.size() * 3 / 4; ++at) {
    run = earlier[at] == later[at] ? run + 1 : 0;
    if (run > longest) cut = at - run / 2;
    longest = std::max(longest, run);
  }
  return cut;
}

LAMINA_BODY CtcWindows::CtcWindows(CtcVocabulary vocabulary, TokenId blank, const TranscriberOptions& options,
                                   Index sample_rate, Index hop, FunctionRef<Index(Index frames)> samples_for)
    : speller_(std::move(vocabulary), blank) {
  const auto [window, overlap] = options;
  const bool valid = window > 0.0 && window <= 1e6 && overlap >= 0.0 && overlap <= window / 2;
  if (!valid) {
    throw InputError("a window must be above 0 s and at least twice the overlap; they are ", window, " and ", overlap);
  }
  const double frames_per_second = static_cast<double>(sample_rate) / static_cast<double>(hop);
  const Index frames = std::max<Index>(1, std::llround(window * frames_per_second));
  overlap_ = std::min<Index>(frames / 2, std::llround(overlap * frames_per_second));
  window_samples_ = samples_for(frames);
  full_samples_ = samples_for(frames + 1);
  stride_samples_ = (frames - overlap_) * hop;
}

LAMINA_BODY std::string CtcWindows::push(std::span<const float> samples, Recognise recognise) {
  std::string text;
  std::vector<float>& held = stream_.samples;
  while (!samples.empty()) {
    const std::span taken = samples.first(std::min<Index>(std::ssize(samples), full_samples_ - std::ssize(held)));
    held.insert(held.end(), taken.begin(), taken.end());
    samples = samples.subspan(taken.size());
    if (std::ssize(held) < full_samples_) break;
    text += settle(recognise(std::span(held).first(window_samples_)), overlap_, false);
    held.erase(held.begin(), held.begin() + stride_samples_);
  }
  return text;
}

LAMINA_BODY std::string CtcWindows::finish(Recognise recognise) {
  try {
    std::string text = settle(recognise(stream_.samples), 0, true);
    reset();
    return text;
  } catch (...) {
    reset();
    throw;
  }
}

LAMINA_BODY std::string CtcWindows::settle(std::vector<TokenId> ids, Index held, bool last) {
  std::copy_n(stream_.overlap.begin(), ctc_seam(stream_.overlap, ids), ids.begin());
  stream_.overlap.assign(ids.end() - held, ids.end());
  return speller_.push(std::span(ids).first(ids.size() - held), last);
}

LAMINA_BODY void CtcWindows::reset() {
  stream_ = {};
  speller_.reset();
}

}  // namespace lamina::detail
