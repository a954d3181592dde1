#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <fstream>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <sched.h>

#include <lamina/core/error.hpp>
#include <lamina/core/function_ref.hpp>
#include <lamina/core/types.hpp>

namespace lamina {

/// The processors that this process may use, by its affinity mask and its container's quota.
inline int available_threads() {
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

/// Persistent threads for one caller at a time, who works along with them. Tasks go to whichever thread is free,
/// so a descheduled thread holds up only the task in its hands.
class ThreadPool {
 public:
  using Task = FunctionRef<void(Index task, int thread)>;
  static constexpr int kMaxThreads = 1024;

  /// 0 means available_threads().
  explicit ThreadPool(int threads = 0) {
    if (threads < 0 || threads > kMaxThreads) throw InputError("threads must be 0 to ", kMaxThreads, ", not ", threads);
    if (threads == 0) threads = available_threads();
    workers_.reserve(threads - 1);
    try {
      for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
    } catch (const std::system_error& error) {
      stop();
      throw ResourceError("cannot start ", threads, " threads: ", error.what());
    }
  }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() { stop(); }

  int size() const { return static_cast<int>(workers_.size()) + 1; }

  /// Runs tasks 0 to count - 1, waits for them, and rethrows the first exception. Tasks must not call it.
  void run(Index count, Task task) {
    if (count <= 1 || workers_.empty()) {
      for (Index index = 0; index < count; ++index) task(index, 0);
      return;
    }
    task_ = &task;
    count_ = count;
    unfinished_.store(count, std::memory_order_relaxed);
    unclaimed_.store(count);
    if (sleepers_.load() > 0) {
      const std::scoped_lock lock(mutex_);
      wake_.notify_all();
    }
    work(0);
    for (int spins = 1; unfinished_.load(std::memory_order_acquire) != 0; ++spins) relax(spins);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  /// Longer than the gaps inside a step, so that workers sleep only between jobs.
  static constexpr std::chrono::microseconds kSpinTime{1000};
  static constexpr int kSpinsPerYield = 128;

  static void relax(int spins) {
    if (spins % kSpinsPerYield == 0) std::this_thread::yield();
#if defined(__x86_64__) || defined(__i386__)
    asm volatile("pause");
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }

  /// The job is read only after a claim, and the caller cannot replace it while a claimed task is unfinished.
  void work(int thread) {
    for (Index left = unclaimed_.load(std::memory_order_relaxed); left > 0;) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1, std::memory_order_acquire)) continue;
      try {
        (*task_)(count_ - left, thread);
      } catch (...) {
        const std::scoped_lock lock(mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
      unfinished_.fetch_sub(1, std::memory_order_release);
      left = unclaimed_.load(std::memory_order_relaxed);
    }
  }

  void serve(int thread) {
    const auto wanted = [this] { return unclaimed_.load() > 0 || stopping_.load(); };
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
    for (std::thread& worker : workers_) worker.join();
  }

  alignas(64) std::atomic<Index> unclaimed_{0};
  std::atomic<Index> unfinished_{0};
  const Task* task_ = nullptr;
  Index count_ = 0;
  alignas(64) std::atomic<int> sleepers_{0};
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr failure_;
  std::vector<std::thread> workers_;
};

}  // namespace lamina
