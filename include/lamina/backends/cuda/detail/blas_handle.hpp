#pragma once

#include <map>
#include <mutex>
#include <utility>

#include <lamina/backends/cuda/detail/runtime.hpp>

namespace lamina::detail::gpu {

/// A cuBLAS handle on loan. cublasDestroy waits for the whole device, which spoils a graph that any other thread is
/// recording, so handles are never destroyed: the process keeps those that come back for the next borrowers.
class BlasHandle {
 public:
  BlasHandle() {
    check(cudaGetDevice(&home_.first), "start cuBLAS");
    check(cudaStreamGetId(cudaStreamLegacy, &home_.second), "start cuBLAS");
    loan_ = take_idle();
    if (loan_.empty()) {
      Idle fresh{{home_, nullptr}};
      check(cublasCreate(&fresh.begin()->second), "start cuBLAS");
      loan_ = fresh.extract(fresh.begin());
    }
    // Whatever the last borrower set. The default math mode never rounds float32 inputs to TF32.
    check(cublasSetMathMode(get(), CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "set cuBLAS's math mode");
    check(cublasSetPointerMode(get(), CUBLAS_POINTER_MODE_HOST), "set cuBLAS's pointer mode");
  }
  BlasHandle(const BlasHandle&) = delete;
  BlasHandle& operator=(const BlasHandle&) = delete;

  ~BlasHandle() {
    cublasSetStream(get(), nullptr);  // It forgets the borrower's workspace too.
    const std::scoped_lock lock(shelf().mutex);
    shelf().idle.insert(std::move(loan_));
  }

  cublasHandle_t get() const { return loan_.mapped(); }

 private:
  /// The device, and the id of its legacy stream, which tells apart the handles that a reset of the device has ended.
  using Home = std::pair<int, unsigned long long>;
  using Idle = std::multimap<Home, cublasHandle_t>;

  struct Shelf {
    std::mutex mutex;
    Idle idle;
  };

  /// Never destroyed, as a static context may outlive any other static object.
  static Shelf& shelf() {
    static auto* const only = new Shelf;
    return *only;
  }

  Idle::node_type take_idle() const {
    const std::scoped_lock lock(shelf().mutex);
    return shelf().idle.extract(home_);
  }

  Home home_;
  Idle::node_type loan_;  // A node goes back without an allocation that could fail.
};

}  // namespace lamina::detail::gpu
