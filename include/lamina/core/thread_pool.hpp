#pragma once

#include <cstddef>
#include <memory>

#include <lamina/core/error.hpp>
#include <lamina/core/function_ref.hpp>
#include <lamina/core/types.hpp>

namespace lamina {

/// The processors that this process may use, by its affinity mask and its container's quota.
int available_threads();

/// Persistent threads for one caller at a time, who works along with them. Each is dealt consecutive tasks, and then
/// takes any that are left, so a descheduled thread holds up only the task that it has begun.
class ThreadPool {
 public:
  using Task = FunctionRef<void(Index task, int thread)>;
  static constexpr int kMaxThreads = 1024;
  /// What a task has to work in. The usual 8 MB a thread would outweigh a small model's address space.
  static constexpr std::size_t kStackBytes = std::size_t{1} << 20;

  /// 0 means available_threads().
  explicit ThreadPool(int threads = 0);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }

  /// Runs tasks 0 to count - 1, waits for them, and rethrows the first exception. Tasks must not call it.
  void run(Index count, Task task) {
    if (count > 1 && size_ > 1) return share(count, task);
    for (Index index = 0; index < count; ++index) task(index, 0);
  }

 private:
  class Workers;

  void share(Index count, Task task);

  int size_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/core/thread_pool.ipp>
#endif
