#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <span>
#include <vector>

#include <lamina/generate/detail/decode_loop.hpp>
#include <lamina/generate/detail/prefix_store.hpp>
#include <lamina/generate/drafter.hpp>

namespace lamina {

/// A Drafter that guesses the greedy tokens of a smaller model with the same tokenizer. It guesses nothing while it
/// catches up with a long prompt, or for a text that passes its capacity or its vocabulary. Copies share up to four
/// states, each of which follows one text.
template <Backend B>
class ModelDrafter {
 public:
  /// The context and the model must outlive it. Give it the larger model's context, so that they share their threads.
  template <TextModel<B> Model>
  ModelDrafter(Context<B>& ctx, const Model& model, const StateOptions& state = {})
      : shared_(std::make_shared<Shared>(ctx, detail::ModelRef<B>(model), state)) {}

  std::vector<TokenId> operator()(std::span<const TokenId> text, Index most) const;

 private:
  static constexpr Index kMostTexts = 4;

  struct Follower {
    Follower(Context<B>& ctx, const detail::ModelRef<B>& model, const StateOptions& options)
        : state(model.make_state(ctx, options)), stream{&state, Sampler<B>(ctx, model.vocab_size(), {})} {}

    State<B> state;
    detail::Stream<B> stream;
    Index given = 0;  // The start of the stream's text that was no guess.
  };

  struct Shared {
    Shared(Context<B>& ctx, const detail::ModelRef<B>& drafting, const StateOptions& state)
        : model(drafting), options(state), loop(ctx, drafting) {}

    detail::ModelRef<B> model;
    StateOptions options;
    detail::DecodeLoop<B> loop;
    std::list<Follower> followers;  // The last used comes first.
  };

  Follower& follower_for(std::span<const TokenId> text) const;

  std::shared_ptr<Shared> shared_;
};

/// One whose text goes on here; or else a new one; or else the one that has waited longest.
template <Backend B>
auto ModelDrafter<B>::follower_for(std::span<const TokenId> text) const -> Follower& {
  std::list<Follower>& followers = shared_->followers;
  auto found = std::ranges::find_if(followers, [&](const Follower& follower) {
    return detail::shared_length(follower.stream.text, text) >= follower.given;
  });
  if (found == followers.end()) {
    if (std::ssize(followers) < kMostTexts)
      followers.emplace_back(shared_->loop.ctx(), shared_->model, shared_->options);
    --(found = followers.end());
  }
  followers.splice(followers.begin(), followers, found);
  return followers.front();
}

template <Backend B>
std::vector<TokenId> ModelDrafter<B>::operator()(std::span<const TokenId> text, Index most) const {
  const auto unknown = [&](TokenId id) { return id < 0 || id >= shared_->model.vocab_size(); };
  if (text.empty() || std::ranges::any_of(text, unknown)) return {};
  Follower& follower = follower_for(text);
  detail::Stream<B>& stream = follower.stream;
  most = std::min(most, detail::StateAccess::limit(follower.state) - std::ssize(text) + 1);
  if (most <= 0) return {};
  follower.state.rewind(detail::reusable_length(follower.state, stream.text, text.first(text.size() - 1), {}));
  follower.given = std::ssize(text);
  stream.text.assign(text.begin(), text.end());
  stream.unfed = std::ssize(text) - follower.state.position();
  stream.new_tokens = 0;
  shared_->loop.step_alone(stream);
  if (stream.new_tokens == 0) return {};  // A long prompt enters a step a call, so that no call takes long.
  while (stream.new_tokens < most) shared_->loop.step_alone(stream);
  return {stream.text.end() - most, stream.text.end()};
}

}  // namespace lamina
