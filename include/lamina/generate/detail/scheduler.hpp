#pragma once

#include <algorithm>
#include <exception>
#include <list>
#include <utility>
#include <vector>

#include <lamina/generate/detail/decode_loop.hpp>
#include <lamina/generate/detail/job.hpp>
#include <lamina/generate/detail/state_budget.hpp>
#include <lamina/generate/request.hpp>

namespace lamina::detail {

/// Decides what each step of an engine holds, and runs it. It belongs to the engine's thread.
template <Backend B>
class Scheduler {
 public:
  using Jobs = std::list<Job<B>>;

  Scheduler(Context<B>& ctx, const ModelRef<B>& model, const EngineOptions& options, const StateOptions& state)
      : options_(checked(options)),
        model_(model),
        budget_(budget_states(ctx, model, options, state)),
        loop_(ctx, model),
        prefixes_(options.max_prefixes) {}

  /// The most positions of one request.
  Index capacity() const { return std::min(budget_.positions, budget_.plan.max_positions()); }
  bool capacity_was_cut() const { return budget_.cut; }

  bool idle() const { return running_.empty() && waiting_.empty(); }
  EngineLoad load() const { return {std::ssize(running_), std::ssize(waiting_), running_bytes() + prefixes_.bytes()}; }

  void add(Jobs& jobs) { waiting_.splice(waiting_.end(), jobs); }

  /// Runs one step, and moves the requests that are over to `ended`. With `closing`, it cancels them all instead.
  void step(bool closing, Jobs& ended);

  /// For a fault that is no one request's.
  void fail_all(const std::exception_ptr& error, Jobs& ended) {
    for (Jobs* jobs : {&running_, &waiting_}) {
      for (Job<B>& job : *jobs) job.error = error;
      collect(*jobs, ended);
    }
  }

 private:
  /// With more streams a step is no longer bound by reading the weights, and drafted rows only cost.
  static constexpr Index kMostDraftingStreams = 4;
  /// A request waits for another to compute a prefix of theirs, if that spares it this many positions.
  static constexpr Index kWorthWaitingFor = 32;

  static EngineOptions checked(const EngineOptions& options);

  Index running_bytes() const {
    Index total = 0;
    for (const Job<B>& job : running_) total += job.state ? job.state->bytes() : 0;
    return total;
  }

  /// Drops kept prefixes, but for the newest `spared`, until `more` bytes fit. False if they still do not.
  bool make_space(Index more, Index spared = 0);

  void collect(Jobs& from, Jobs& ended);
  void admit();
  bool awaits_prefix(const Job<B>& job) const;
  State<B> starting_state(const Job<B>& job, Index room);
  void start(Job<B>& job, Index room);
  void plan();
  void grow();
  void run(std::span<Job<B>* const> jobs);

  EngineOptions options_;
  ModelRef<B> model_;
  StateBudget budget_;
  DecodeLoop<B> loop_;
  PrefixStore<B> prefixes_;
  Jobs running_;          // The oldest comes first,
  Jobs waiting_;          // and here too.
  bool pressed_ = false;  // One has had to give up its state, so none starts until one has ended.
  std::vector<Job<B>*> chosen_;
  std::vector<Stream<B>*> streams_;
};

template <Backend B>
EngineOptions Scheduler<B>::checked(const EngineOptions& options) {
  const auto demand = [](const char* option, Index value, Index least) {
    if (value < least) throw InputError("an engine's ", option, " is ", value, "; expected ", least, " or more");
  };
  demand("max_streams", options.max_streams, 1);
  demand("max_requests", options.max_requests, 1);
  demand("max_prefixes", options.max_prefixes, 0);
  demand("prompt_rows", options.prompt_rows.value_or(1), 1);
  return options;
}

template <Backend B>
void Scheduler<B>::step(bool closing, Jobs& ended) {
  for (Jobs* jobs : {&running_, &waiting_}) {
    for (Job<B>& job : *jobs) {
      job.attempt([&] {
        if (closing || job.mailbox->cancelled()) return job.answer.end(StopReason::cancelled);
        job.answer.check_cancelled();
      });
    }
    collect(*jobs, ended);
  }
  admit();
  plan();
  grow();
  chosen_.clear();
  for (Job<B>& job : running_) {
    if (!job.over() && job.stream->rows > 0) chosen_.push_back(&job);
  }
  if (!chosen_.empty()) run(chosen_);
  collect(running_, ended);
}

template <Backend B>
void Scheduler<B>::collect(Jobs& from, Jobs& ended) {
  for (auto next = from.begin(); next != from.end();) {
    const auto job = next++;
    if (!job->over()) continue;
    ended.splice(ended.end(), from, job);
    pressed_ = pressed_ && &from == &waiting_;
    if (job->state && !job->error) prefixes_.keep(std::move(*job->state), std::move(job->stream->text));
    job->stream.reset();
    job->state.reset();
  }
}

template <Backend B>
bool Scheduler<B>::make_space(Index more, Index spared) {
  const Index for_prefixes = budget_.bytes - running_bytes() - more;
  if (for_prefixes < 0) return false;
  while (prefixes_.bytes() > for_prefixes && prefixes_.size() > spared) prefixes_.drop_oldest();
  return prefixes_.bytes() <= for_prefixes;
}

template <Backend B>
void Scheduler<B>::admit() {
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    if (std::ssize(running_) == options_.max_streams || (pressed_ && !running_.empty())) return;
    const auto job = next++;
    if (awaits_prefix(*job)) continue;
    const Index left = job->options.max_tokens - std::ssize(job->answer.result().tokens);
    const Index room = budget_.room_for(std::ssize(job->text()), left - 1);
    if (running_bytes() + budget_.plan.bytes(room) > budget_.bytes) return;
    job->attempt([&] { start(*job, room); });
    running_.splice(running_.end(), waiting_, job);
  }
}

template <Backend B>
bool Scheduler<B>::awaits_prefix(const Job<B>& job) const {
  return std::ranges::any_of(running_, [&](const Job<B>& other) {
    if (other.over() || other.adapter_use != job.adapter_use || other.stream->answering() || other.passed_over)
      return false;
    return shared_length(other.text(), job.reusable_text()) >= other.state->position() + kWorthWaitingFor;
  });
}

/// A kept state is taken over if all of it is wanted or a copy would not fit. Any other source is copied.
template <Backend B>
State<B> Scheduler<B>::starting_state(const Job<B>& job, Index room) {
  const Index bytes = budget_.plan.bytes(room);
  const Index kept = prefixes_.find(job.reusable_text(), job.adapter_use);
  Index length = kept;
  const State<B>* source = nullptr;
  for (const Job<B>& other : running_) {
    const Index held =
        other.over() ? 0 : reusable_length(*other.state, other.text(), job.reusable_text(), job.adapter_use);
    if (held <= length) continue;
    length = held;
    source = &*other.state;
  }
  if (source == nullptr && kept > 0) {
    if (kept < prefixes_.newest().state.position() && make_space(bytes, 1))
      return StateAccess::fork(prefixes_.newest().state, kept, room);
    State<B> state = prefixes_.take_newest();
    state.rewind(kept);
    make_space(bytes);
    if (state.bytes() > bytes) return StateAccess::fork(state, kept, room);  // Or its spare room would keep others out.
    state.reserve(room);
    return state;
  }
  make_space(bytes);
  if (source != nullptr) return StateAccess::fork(*source, length, room);
  State<B> state = model_.make_state(loop_.ctx(), budget_.options);
  state.attach(job.adapter_use.adapter, job.adapter_use.scale);
  state.reserve(room);
  return state;
}

template <Backend B>
void Scheduler<B>::start(Job<B>& job, Index room) {
  State<B>& state = job.state.emplace(starting_state(job, room));
  if (!job.stream) {
    Context<B>& ctx = loop_.ctx();
    Stream<B>& stream =
        job.stream.emplace(Stream<B>{&state, Sampler<B>(ctx, model_.vocab_size(), job.options.sampling)});
    stream.answer = &job.answer;
    stream.most_positions = capacity();
    stream.ban(ctx, model_.vocab_size(), job.options.bans, job.options.stop_ids);
    stream.remember(ctx, job.prompt);
    job.answer.result().reused_tokens = state.position();
  }
  job.stream->unfed = std::ssize(job.stream->text) - state.position();
}

/// Every answer gets its row. Of the rows for prompts, the oldest is sure of half, and the shortest take the rest
/// first.
template <Backend B>
void Scheduler<B>::plan() {
  const Index step_rows = budget_.plan.step_rows();
  chosen_.clear();
  bool answers = false;
  for (Job<B>& job : running_) {
    if (job.over()) continue;
    job.stream->rows = 0;
    answers = answers || job.stream->answering();
    if (!job.stream->answering()) chosen_.push_back(&job);
  }
  // A step with drafts needs the logits of all its rows, so it carries no prompt.
  const bool drafts = chosen_.empty() && std::ssize(running_) <= kMostDraftingStreams;
  for (Job<B>& job : running_) {
    job.attempt([&] {
      if (job.stream->answering()) job.stream->plan(drafts ? step_rows : 1);
    });
  }
  if (chosen_.empty()) return;
  Index left = answers ? options_.prompt_rows.value_or(ceil_div(step_rows, 4)) : step_rows;
  const auto give = [&](Stream<B>& stream, Index most) {
    left += stream.rows;
    stream.plan(std::min(most, left));
    left -= stream.rows;
  };
  give(*chosen_.front()->stream, ceil_div(left, 2));
  for (auto next = chosen_.begin(); next != chosen_.end(); ++next) {
    const auto shortest =
        std::ranges::min_element(next, chosen_.end(), {}, [](const Job<B>* job) { return job->stream->unfed; });
    std::rotate(next, shortest, shortest + 1);
    give(*(*next)->stream, step_rows);
    (*next)->passed_over = (*next)->stream->rows == 0;
  }
}

/// Gives each state the room for its planned rows. Where memory is short, the youngest request gives up its state, and
/// computes it again when its turn comes.
template <Backend B>
void Scheduler<B>::grow() {
  for (auto job = running_.begin(); job != running_.end(); ++job) {
    if (job->over()) continue;
    const Index needed = job->state->position() + job->stream->rows + std::ssize(job->stream->draft);
    if (needed <= StateAccess::cache(*job->state).room()) continue;
    const Index room = budget_.room_for(needed, job->options.max_tokens - std::ssize(job->answer.result().tokens));
    while (!make_space(budget_.plan.bytes(room) - job->state->bytes())) {
      const auto youngest = std::prev(running_.end());
      youngest->state.reset();
      waiting_.splice(waiting_.begin(), running_, youngest);
      pressed_ = true;
      if (youngest == job) return;
    }
    job->attempt([&] { job->state->reserve(room); });
  }
}

/// If the model throws, each request tries the step alone, so that only those at fault fail.
template <Backend B>
void Scheduler<B>::run(std::span<Job<B>* const> jobs) {  // NOLINT(misc-no-recursion): one level
  streams_.clear();
  for (Job<B>* job : jobs) streams_.push_back(&*job->stream);
  try {
    loop_.step(streams_);
    for (Job<B>* job : jobs) job->error = std::exchange(job->stream->error, {});
    return;
  } catch (...) {
    for (Job<B>* job : jobs) {
      if (jobs.size() == 1 || loop_.has_advanced()) job->error = std::current_exception();
    }
  }
  for (Job<B>* const& job : jobs) {
    if (!job->over()) run({&job, 1});
  }
}

}  // namespace lamina::detail
