#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <utility>

#include <lamina/generate/detail/scheduler.hpp>
#include <lamina/generate/language_model.hpp>
#include <lamina/generate/options.hpp>
#include <lamina/generate/request.hpp>

namespace lamina {

/// Answers many requests at once, on a thread of its own. Requests join and leave between steps, prompts enter in
/// chunks, and a prefix that is already computed is reused. Any thread may call its members.
///
/// The functions in a request's options run on the engine's thread: one that throws fails its own request, but one that
/// is slow holds up the step.
template <Backend B>
class Engine {
 public:
  /// The context and the model must outlive the engine, and nothing else may use the context meanwhile but a
  /// ModelDrafter of its requests. Each request gets a state with the options `state`.
  template <TextModel<B> Model>
  Engine(Context<B>& ctx, const Model& model, const EngineOptions& options = {}, const StateOptions& state = {})
      : Engine(detail::ModelRef<B>(model), ctx, options, state) {}
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  /// Cancels the requests that are left.
  ~Engine();

  /// Starts to continue `prompt`. The adapter and its scale are as in State::attach. Throws an InputError for a prompt
  /// or options that are wrong, and QueueFull.
  [[nodiscard]] Request submit(std::span<const TokenId> prompt, GenerateOptions options = {},
                               std::shared_ptr<const Adapter<B>> adapter = nullptr, float adapter_scale = 1.0F);

  /// The most positions of one request: a state's capacity, or less if no such state fits the memory.
  Index capacity() const { return scheduler_.capacity(); }

  EngineLoad load() const;

 private:
  using Jobs = typename detail::Scheduler<B>::Jobs;

  Engine(const detail::ModelRef<B>& model, Context<B>& ctx, const EngineOptions& options, const StateOptions& state);

  void serve(Context<B>& ctx);

  Index vocab_size_;
  Index max_requests_;
  detail::Scheduler<B> scheduler_;
  mutable std::mutex mutex_;  // Guards the members below.
  std::condition_variable wake_;
  Jobs arrived_;
  Index requests_ = 0;
  EngineLoad load_;
  bool closing_ = false;
  std::thread thread_;
};

// The members stand outside the class, as compilers instantiate inline members even of an extern template.

template <Backend B>
Engine<B>::Engine(const detail::ModelRef<B>& model, Context<B>& ctx, const EngineOptions& options,
                  const StateOptions& state)
    : vocab_size_(model.vocab_size()),
      max_requests_(options.max_requests),
      scheduler_(ctx, model, options, state),
      thread_([this, &ctx] { serve(ctx); }) {}

template <Backend B>
Engine<B>::~Engine() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

template <Backend B>
Request Engine<B>::submit(std::span<const TokenId> prompt, GenerateOptions options,
                          std::shared_ptr<const Adapter<B>> adapter, float adapter_scale) {
  detail::check_prompt(prompt, vocab_size_);
  if (std::ssize(prompt) > capacity()) {
    throw CapacityError("the context is full: the prompt has ", prompt.size(), " tokens, and the capacity is ",
                        capacity(), scheduler_.capacity_was_cut() ? ", which is all that memory_bytes holds" : "");
  }
  detail::check_adapter_scale(adapter_scale);
  Jobs one;
  const auto& job = one.emplace_back(prompt, std::move(options),
                                     detail::AdapterUse<B>{std::move(adapter), adapter_scale}, vocab_size_);
  Request request(job.mailbox);
  {
    const std::scoped_lock lock(mutex_);
    if (requests_ == max_requests_) throw QueueFull("the queue is full: the engine has ", requests_, " requests");
    ++requests_;
    arrived_.splice(arrived_.end(), one);
  }
  wake_.notify_one();
  return request;
}

template <Backend B>
EngineLoad Engine<B>::load() const {
  const std::scoped_lock lock(mutex_);
  return {load_.running, requests_ - load_.running, load_.bytes};
}

template <Backend B>
void Engine<B>::serve(Context<B>& ctx) {
  for (bool closing = false, adopted = false; !closing;) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [&] { return closing_ || !arrived_.empty() || !scheduler_.idle(); });
    closing = closing_;
    scheduler_.add(arrived_);
    lock.unlock();
    Jobs ended;
    try {
      if constexpr (requires { adopt_thread(ctx.backend()); }) {
        if (!adopted) adopt_thread(ctx.backend());
      }
      adopted = true;
      scheduler_.step(closing, ended);
    } catch (...) {
      scheduler_.fail_all(std::current_exception(), ended);
    }
    // A reader who sees the end of a request must find its place in the queue free.
    lock.lock();
    requests_ -= std::ssize(ended);
    load_ = scheduler_.load();
    lock.unlock();
    for (; !ended.empty(); ended.pop_front()) {
      auto& job = ended.front();
      job.mailbox->close(std::move(job.answer.result()), std::exchange(job.error, {}));
    }
  }
}

}  // namespace lamina

#ifdef LAMINA_COMPILED
#include <lamina/backends/cpu.hpp>
extern template class lamina::Engine<lamina::Cpu>;
#endif
