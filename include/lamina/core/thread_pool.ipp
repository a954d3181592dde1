#pragma once

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <fstream>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <pthread.h>
#include <sched.h>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/thread_pool.hpp>

namespace lamina {

LAMINA_BODY int available_threads() {
  auto count = static_cast<Index>(std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof(allowed), &allowed) == 0) count = CPU_COUNT(&allowed);
  Index quota = 0;
  Index period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && quota > 0 && period > 0) {
    count = std::min(count, detail::ceil_div(quota, period));
  }
#endif
  return static_cast<int>(std::max<Index>(count, 1));
}

class ThreadPool::Workers {
 public:
  explicit Workers(int count) : hands_(count + 1) {
    workers_.reserve(count);
    while (std::ssize(workers_) < count) {
      if (const int error = start_worker(); error != 0) {
        stop();
        throw ResourceError("cannot start ", count + 1, " threads: ", std::generic_category().message(error));
      }
    }
  }
  ~Workers() { stop(); }

  void run(Index count, Task task) {
    unfinished_.store(count, std::memory_order_relaxed);
    const Index threads = std::min(count, std::ssize(hands_));
    for (Index thread = threads - 1; thread >= 0; --thread) {
      Hand& hand = hands_[thread];
      hand.task = task;
      hand.end = count * (thread + 1) / threads;
      hand.unclaimed.store(hand.end - count * thread / threads);
    }
    if (sleepers_.load() > 0) {
      const std::scoped_lock lock(mutex_);
      wake_.notify_all();
    }
    work(0);
    for (int spins = 1; unfinished_.load(std::memory_order_acquire) != 0; ++spins) relax(spins);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  /// The consecutive tasks that are dealt to one thread. A cache line takes hundreds of nanoseconds to move between
  /// some cores, so a thread finds all that it needs in a line of its own, and looks at the others' only when done.
  struct alignas(64) Hand {
    std::atomic<Index> unclaimed{0};
    Index end = 0;
    std::optional<Task> task;
  };

  /// Longer than the gaps inside a step, so that workers sleep only between jobs.
  static constexpr std::chrono::microseconds kSpinTime{1000};
  static constexpr int kSpinsPerYield = 512;

  /// 0, or the number of the error.
  int start_worker() {
    const auto body = [](void* self) -> void* {
      auto* pool = static_cast<Workers*>(self);
      pool->serve(++pool->started_);
      return nullptr;
    };
    pthread_attr_t attributes;
    ::pthread_attr_init(&attributes);
    ::pthread_attr_setstacksize(&attributes, kStackBytes);
    pthread_t worker{};
    int error = ::pthread_create(&worker, &attributes, body, this);
    // A program's thread-local variables come out of the stack, and may not fit.
    if (error == EINVAL) error = ::pthread_create(&worker, nullptr, body, this);
    ::pthread_attr_destroy(&attributes);
    if (error == 0) workers_.push_back(worker);
    return error;
  }

  static void relax(int spins) {
    if (spins % kSpinsPerYield == 0) std::this_thread::yield();
#if defined(__x86_64__) || defined(__i386__)
    asm volatile("pause");
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }

  /// The job is read only after a claim, and the caller cannot replace it while a claimed task is unfinished.
  void play(Hand& hand, int thread) {
    Index done = 0;
    for (Index left = hand.unclaimed.load(std::memory_order_relaxed); left > 0;) {
      if (!hand.unclaimed.compare_exchange_weak(left, left - 1, std::memory_order_acquire)) continue;
      try {
        (*hand.task)(hand.end - left, thread);  // NOLINT(bugprone-unchecked-optional-access): set with the claim
      } catch (...) {
        const std::scoped_lock lock(mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
      ++done;
      --left;
    }
    if (done != 0) unfinished_.fetch_sub(done, std::memory_order_release);
  }

  /// A thread's own tasks, and then those that the others have not begun.
  void work(int thread) {
    for (std::size_t turn = 0; turn < hands_.size(); ++turn) play(hands_[(thread + turn) % hands_.size()], thread);
  }

  void serve(int thread) {
    const auto wanted = [&] { return hands_[thread].unclaimed.load() > 0 || stopping_.load(); };
    while (!stopping_.load()) {
      work(thread);
      const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
      for (int spins = 1; !wanted(); ++spins) {
        relax(spins);
        if (spins % kSpinsPerYield != 0 || std::chrono::steady_clock::now() < deadline) continue;
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, wanted);
        --sleepers_;
        break;
      }
    }
  }

  void stop() {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
    }
    wake_.notify_all();
    for (const pthread_t worker : workers_) ::pthread_join(worker, nullptr);
  }

  alignas(64) std::atomic<Index> unfinished_{0};
  alignas(64) std::vector<Hand> hands_;
  std::atomic<int> sleepers_{0};
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr failure_;
  std::atomic<int> started_{0};
  std::vector<pthread_t> workers_;
};

LAMINA_BODY ThreadPool::ThreadPool(int threads) : size_(threads == 0 ? available_threads() : threads) {
  if (threads < 0 || threads > kMaxThreads) throw InputError("threads must be 0 to ", kMaxThreads, ", not ", threads);
  workers_ = std::make_unique<Workers>(size_ - 1);
}

LAMINA_BODY ThreadPool::~ThreadPool() = default;

LAMINA_BODY void ThreadPool::share(Index count, Task task) { workers_->run(count, task); }

}  // namespace lamina
