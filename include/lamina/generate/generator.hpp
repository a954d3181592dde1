#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include <lamina/generate/bans.hpp>
#include <lamina/generate/detail/decode_loop.hpp>
#include <lamina/generate/language_model.hpp>
#include <lamina/generate/sampler.hpp>
#include <lamina/layers/embedding.hpp>

namespace lamina {
namespace detail {

/// A Generator, whatever its model's type.
template <Backend B>
class LoneDecoder {
 public:
  LoneDecoder(Context<B>& ctx, const ModelRef<B>& model, State<B>& state, const SamplingOptions& sampling)
      : loop_(ctx, model), stream_{&state, Sampler<B>(ctx, model.vocab_size(), sampling)} {}

  State<B>& state() const { return *stream_.state; }
  void remember(std::span<const TokenId> ids);
  void ban(const TokenBans& bans, std::span<const TokenId> stop_ids);
  TokenId start(std::span<const TokenId> prompt);
  TokenId start(MutableView<B> logits);
  TokenId next();
  Generation generate(std::span<const TokenId> prompt, const GenerateOptions& options, PieceCallback on_piece);
  Generation generate(MutableView<B> logits, const GenerateOptions& options, PieceCallback on_piece);

 private:
  void begin(std::span<const TokenId> prompt);
  void begin_unchecked(std::span<const TokenId> prompt);

  /// Runs `first`, and then steps until the answer has ended.
  Generation run(Answer& answer, FunctionRef<void()> first);

  DecodeLoop<B> loop_;
  Stream<B> stream_;
};

// The members stand outside the class, as compilers instantiate inline members even of an extern template.

template <Backend B>
void LoneDecoder<B>::remember(std::span<const TokenId> ids) {
  stream_.remember(loop_.ctx(), ids);
}

template <Backend B>
void LoneDecoder<B>::ban(const TokenBans& bans, std::span<const TokenId> stop_ids) {
  stream_.ban(loop_.ctx(), loop_.vocab_size(), bans, stop_ids);
}

template <Backend B>
void LoneDecoder<B>::begin(std::span<const TokenId> prompt) {
  check_prompt(prompt, loop_.vocab_size());
  state().check_room(std::ssize(prompt));
  begin_unchecked(prompt);
}

template <Backend B>
void LoneDecoder<B>::begin_unchecked(std::span<const TokenId> prompt) {
  stream_.begin(loop_.ctx(), prompt);
  const Index more = std::min<Index>(state().capacity() - state().position(), 1 << 17) + 1;
  stream_.text.reserve(stream_.text.size() + more);
  if (stream_.bans.active()) stream_.bans.reserve(more);
}

template <Backend B>
TokenId LoneDecoder<B>::start(std::span<const TokenId> prompt) {
  begin(prompt);
  return next();
}

template <Backend B>
TokenId LoneDecoder<B>::start(MutableView<B> logits) {
  begin_unchecked({});
  loop_.choose(stream_, logits);
  return stream_.text.back();
}

template <Backend B>
TokenId LoneDecoder<B>::next() {
  if (stream_.unfed == 0) throw InputError("a generator must start with a prompt");
  for (const Index before = stream_.new_tokens; stream_.new_tokens == before;) loop_.step_alone(stream_);
  return stream_.text.back();
}

template <Backend B>
Generation LoneDecoder<B>::generate(std::span<const TokenId> prompt, const GenerateOptions& options,
                                    PieceCallback on_piece) {
  Answer answer(options, loop_.vocab_size(), std::move(on_piece));
  ban(options.bans, options.stop_ids);
  answer.result().prompt_tokens = std::ssize(prompt);
  if (!answer.ended() || options.feed_last) return run(answer, [&] { begin(prompt); });
  answer.result().unfed.assign(prompt.begin(), prompt.end());
  return std::move(answer.result());
}

template <Backend B>
Generation LoneDecoder<B>::generate(MutableView<B> logits, const GenerateOptions& options, PieceCallback on_piece) {
  Answer answer(options, loop_.vocab_size(), std::move(on_piece));
  ban(options.bans, options.stop_ids);
  return answer.ended() ? Generation() : run(answer, [&] { start(logits); });
}

template <Backend B>
Generation LoneDecoder<B>::run(Answer& answer, FunctionRef<void()> first) {
  stream_.answer = &answer;
  try {
    first();
    while (!answer.check_cancelled()) loop_.step_alone(stream_);
    const bool cut_short = answer.result().reason == StopReason::cancelled && stream_.new_tokens == 0;
    const bool feeds = answer.options().feed_last && !cut_short;
    while (feeds && stream_.unfed > 0 && state().position() < StateAccess::limit(state())) loop_.step_alone(stream_);
    if (feeds && stream_.unfed == 0 && stream_.new_tokens > 0) stream_.bans.append({&stream_.text.back(), 1});
  } catch (...) {
    stream_.answer = nullptr;
    throw;
  }
  stream_.answer = nullptr;
  answer.result().unfed.assign(stream_.text.end() - stream_.unfed, stream_.text.end());
  return std::move(answer.result());
}

}  // namespace detail

/// The decode loop of one stream, a token at a time. The model's step is replayed where the backend can, and only a
/// token's id comes to the host. The context, model and state must outlive it.
template <Backend B, LanguageModel<B> Model>
class Generator {
 public:
  Generator(Context<B>& ctx, const Model& model, State<B>& state, const SamplingOptions& sampling = {})
      : decoder_(ctx, detail::ModelRef<B>(model), state, sampling) {}

  /// Shows ids that the state already holds, in their order, to the repetition penalty, the bans and a drafter.
  void remember(std::span<const TokenId> ids) { decoder_.remember(ids); }

  /// Replaces the bans, from the next choice on. They look back on every prompt, but only on the tokens that next() fed
  /// while some ban was set. `stop_ids` are those that the minimum lengths hold back.
  void ban(const TokenBans& bans, std::span<const TokenId> stop_ids = {}) { decoder_.ban(bans, stop_ids); }

  /// Feeds a prompt and chooses the token that follows it.
  TokenId start(std::span<const TokenId> prompt) { return decoder_.start(prompt); }

  /// Chooses from the last logits of a prompt that the caller has fed, as embeddings for instance.
  TokenId start(MutableView<B> logits) { return decoder_.start(logits); }

  /// Whether the state can take the token last chosen.
  bool has_room() const { return decoder_.state().position() < decoder_.state().capacity(); }

  /// Feeds the token last chosen and chooses another.
  TokenId next() { return decoder_.next(); }

 private:
  friend detail::LoneDecoder<B>& lone_decoder_of(Generator& generator) { return generator.decoder_; }

  detail::LoneDecoder<B> decoder_;
};

}  // namespace lamina
