#pragma once

#include <climits>
#include <cstddef>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <unordered_set>
#include <utility>

#include <lamina/backends/cuda/detail/blas_handle.hpp>
#include <lamina/backends/cuda/detail/gemm_plan.hpp>
#include <lamina/backends/cuda/detail/kernel.hpp>
#include <lamina/core/backend.hpp>
#include <lamina/core/ops.hpp>

namespace lamina::detail::gpu {

/// The size of a grid or of a block.
struct Extent {
  Index x = 1;
  Index y = 1;
  Index z = 1;

  dim3 checked() const {
    if (x > INT_MAX || y > kMostY || z > kMostY) {
      throw InputError("a tensor is too large for a CUDA grid of [", x, ", ", y, ", ", z, "] blocks");
    }
    return {static_cast<unsigned>(x), static_cast<unsigned>(y), static_cast<unsigned>(z)};
  }

  static constexpr Index kMostY = 65535;
};

/// A variable of the environment that turns something off with 0.
inline bool switched_on(const char* name) {
  const char* text = std::getenv(name);
  const std::string_view value = text == nullptr ? "" : text;
  if (!value.empty() && value != "0" && value != "1") throw InputError(name, " must be 0 or 1, not '", value, "'");
  return value != "0";
}

/// Is asked which architecture the kernels were compiled for.
template <class = void>
__global__ void probe_kernel() {
  await_earlier_kernels();
}

/// Where a context's work goes: to a stream, or into the graph that is being recorded.
class Queue {
  using SharedPool = std::shared_ptr<Pool<DeviceMemory>>;

 public:
  Queue(Precision precision, std::optional<cudaStream_t> callers)
      : precision_(precision), stream_(callers.value_or(own_stream_.get())) {
    unsigned flags = 0;
    check(cudaStreamGetFlags(stream_, &flags), "use the given stream");
    if ((flags & cudaStreamNonBlocking) != 0) relay_ = make_event();
  }
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() { cudaStreamSynchronize(stream_); }

  /// Inside a step that is being recorded, these two are the recording's.
  const SharedPool& pool() const { return graph_pool_ ? graph_pool_ : pool_; }
  cudaStream_t stream() const { return graph_pool_ ? capture_stream_.get() : stream_; }

  Precision precision() const { return precision_; }
  Index multiprocessors() const { return multiprocessors_; }

  /// Whether fast precision uses lamina's own kernels for the tensor cores.
  bool tensor_kernels() const { return tensor_kernels_; }

  /// The most shared memory that a block can have, static and dynamic together.
  Index shared_bytes_limit() const { return shared_bytes_limit_; }

  /// Whether a kernel may start before the last one has ended, on devices that allow it. It changes no result.
  void overlap_kernels(bool overlap) { overlap_ = overlap && may_overlap_; }

  /// Makes the context's device the current one of the calling thread.
  friend void adopt_thread(const Queue& queue) { check(cudaSetDevice(queue.device_), "choose the context's device"); }

  template <class T = float>
  DeviceTensor<T> scratch(Index rows, Index cols) {
    return {rows, cols, pool()};
  }

  /// The kernel starts once all earlier work has ended. Does nothing for an empty grid.
  template <class... Parameters>
  void launch(void (*kernel)(Parameters...), Extent grid, Extent block, std::type_identity_t<Parameters>... arguments) {
    submit(false, 0, kernel, grid, block, arguments...);
  }

  /// For a kernel that calls await_earlier_kernels(): it may start while earlier ones still run.
  template <class... Parameters>
  void launch_early(void (*kernel)(Parameters...), Extent grid, Extent block,
                    std::type_identity_t<Parameters>... arguments) {
    submit(overlap_, 0, kernel, grid, block, arguments...);
  }

  /// The same, with dynamic shared memory for each block.
  template <class... Parameters>
  void launch_early_with(std::size_t shared_bytes, void (*kernel)(Parameters...), Extent grid, Extent block,
                         std::type_identity_t<Parameters>... arguments) {
    allow_most_shared_memory(reinterpret_cast<const void*>(kernel));
    submit(overlap_, shared_bytes, kernel, grid, block, arguments...);
  }

  /// `call` takes the handle and returns a status.
  void call_blas(auto call) {
    if (blas_stream_ != stream()) {
      check(cublasSetStream(blas_.get(), stream()), "give cuBLAS its stream");
      check(cublasSetWorkspace(blas_.get(), workspace_.data(), workspace_.size()), "give cuBLAS its workspace");
      blas_stream_ = stream();
    }
    check(call(blas_.get()), "multiply with cuBLAS");
    publish();
  }

  /// Multiplies through cuBLASLt, with the plan that was made for the shape. False if it cannot.
  friend bool submit_planned(Queue& queue, const GemmShape& shape, const GemmOperands& at) {
    constexpr std::size_t most_plans = 4096;  // Every length of prompt brings new shapes.
    if (queue.gemm_plans_.size() == most_plans) queue.gemm_plans_.clear();
    GemmPlan& plan =
        queue.gemm_plans_.try_emplace(shape, queue.blas_.get(), shape, at.bias, queue.workspace_.view()).first->second;
    if (!plan.submit(queue.blas_.get(), at, queue.stream())) return false;
    queue.publish();
    return true;
  }

  friend void run(Queue& queue, op::Upload /*op*/, void* to, std::span<const std::byte> from) {
    queue.refuse_while_recording("upload");
    queue.staging_.send(to, from, queue.stream_);
    queue.publish();
  }

  friend void run(Queue& queue, op::Download /*op*/, std::span<std::byte> to, const void* from) {
    queue.refuse_while_recording("download");
    check(cudaMemcpyAsync(to.data(), from, to.size(), cudaMemcpyDeviceToHost, queue.stream_), "download");
    finish(queue.stream_);
  }

  friend void run(Queue& queue, op::Synchronize /*op*/) {
    queue.refuse_while_recording("wait for the device");
    finish(queue.stream_);
  }

  /// Recording runs nothing, so the first call launches the graph too. A step inside another joins its graph.
  friend void run(Queue& queue, op::Replay /*op*/, Recording& recording, FunctionRef<void()> step) {
    if (queue.graph_pool_ || !queue.graphs_) return step();
    const auto graph = [&] { return static_cast<const Graph*>(recording.content.get()); };
    if (graph() == nullptr || graph()->maker.lock() != queue.pool_) recording.content = queue.record(step);
    check(cudaGraphLaunch(graph()->executable.get(), queue.stream_), "launch a graph");
    queue.publish();
  }

 private:
  struct Graph {
    std::weak_ptr<Pool<DeviceMemory>> maker;  // Stands for the queue, whose workspace and precision the graph uses.
    SharedPool temporaries = std::make_shared<Pool<DeviceMemory>>();
    Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable;
  };

  static int current_device() {
    int device = 0;
    check(cudaGetDevice(&device), "start the CUDA backend");
    return device;
  }

  static Index attribute(cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, current_device()), "start the CUDA backend");
    return value;
  }

  /// Code for an older architecture also runs on sm_90, but does not wait. Graphs allow overlap from CUDA 12.3 on.
  static bool can_overlap() {
    cudaFuncAttributes compiled{};
    void (*const kernel)() = probe_kernel<>;
    check(cudaFuncGetAttributes(&compiled, reinterpret_cast<const void*>(kernel)),
          "find kernels for compute capability ", attribute(cudaDevAttrComputeCapabilityMajor), '.',
          attribute(cudaDevAttrComputeCapabilityMinor));
    return switched_on("LAMINA_CUDA_OVERLAP") && compiled.ptxVersion >= 90 && CUDART_VERSION >= 12030;
  }

  template <class... Parameters>
  void submit(bool early, std::size_t shared_bytes, void (*kernel)(Parameters...), Extent grid, Extent block,
              const std::type_identity_t<Parameters>&... arguments) {
    if (grid.x == 0 || grid.y == 0 || grid.z == 0) return;
    cudaLaunchAttribute overlap{};
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{grid.checked(), block.checked(), shared_bytes, stream(), &overlap, early ? 1U : 0U};
    check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
    publish();
  }

  /// Beyond 48 KiB a kernel must opt in. All contexts share the setting, so a lesser one could undo another's.
  void allow_most_shared_memory(const void* kernel) {
    if (opted_in_.contains(kernel)) return;
    cudaFuncAttributes compiled{};
    check(cudaFuncGetAttributes(&compiled, kernel), "find a kernel's shared memory");
    const auto bytes = static_cast<int>(shared_bytes_limit_ - static_cast<Index>(compiled.sharedSizeBytes));
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes), "allow a kernel ", bytes,
          " bytes of shared memory");
    opted_in_.insert(kernel);
  }

  void refuse_while_recording(const char* action) const {
    if (graph_pool_) throw InputError("a replayed step cannot ", action);
  }

  /// The legacy stream, and so DeviceMemory, does not wait for a caller's non-blocking stream, but does for ours.
  void publish() {
    if (!relay_ || graph_pool_) return;
    check(cudaEventRecord(relay_.get(), stream_), "record an event");
    check(cudaStreamWaitEvent(own_stream_.get(), relay_.get(), 0), "order two streams");
    check(cudaEventRecord(relay_.get(), own_stream_.get()), "record an event");
  }

  /// The relaxed mode lets the pool allocate, and a non-blocking stream leaves the legacy one to other threads.
  std::shared_ptr<Graph> record(FunctionRef<void()> step) {
    auto graph = std::make_shared<Graph>();
    graph->maker = pool_;
    Owned<cudaGraph_t, cudaGraphDestroy> nodes;
    const auto stop = [&] {
      graph_pool_ = nullptr;
      cudaGraph_t captured = nullptr;
      const cudaError_t status = cudaStreamEndCapture(capture_stream_.get(), &captured);
      nodes.reset(captured);
      return status;
    };
    check(cudaStreamBeginCapture(capture_stream_.get(), cudaStreamCaptureModeRelaxed), "record a graph");
    graph_pool_ = graph->temporaries;
    try {
      step();
    } catch (...) {
      if (stop() != cudaSuccess) cudaGetLastError();
      throw;
    }
    check(stop(), "record a graph");
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiateWithFlags(&executable, nodes.get(), 0), "instantiate a graph");
    graph->executable.reset(executable);
    return graph;
  }

  Precision precision_;
  int device_ = current_device();
  Index multiprocessors_ = attribute(cudaDevAttrMultiProcessorCount);
  Index shared_bytes_limit_ = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  bool tensor_kernels_ = switched_on("LAMINA_CUDA_TENSOR_KERNELS");
  bool graphs_ = switched_on("LAMINA_CUDA_GRAPHS");
  bool may_overlap_ = can_overlap();
  bool overlap_ = may_overlap_;
  std::unordered_set<const void*> opted_in_;
  Stream own_stream_ = make_stream(cudaStreamDefault);
  Stream capture_stream_ = make_stream(cudaStreamNonBlocking);
  cudaStream_t stream_;
  Event relay_;
  Staging staging_;
  DeviceTensor<std::byte> workspace_{multiprocessors_, 256 << 10};  // Or cuBLAS would allocate inside graphs.
  BlasHandle blas_;
  std::map<GemmShape, GemmPlan> gemm_plans_;
  std::optional<cudaStream_t> blas_stream_;
  SharedPool pool_ = std::make_shared<Pool<DeviceMemory>>();
  SharedPool graph_pool_;
};

}  // namespace lamina::detail::gpu
