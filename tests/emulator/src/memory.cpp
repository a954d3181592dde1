// The runtime's calls that allocate, copy and fill memory.
#include <algorithm>
#include <cstring>

#include "allocations.hpp"
#include "device.hpp"
#include "streams.hpp"
#include "traps.hpp"

using namespace lamina::emulator;

namespace {

/// One side of a copy or a fill.
struct Rows {
  char* data;
  std::size_t pitch, width, height;
  Space space;

  Rows(const void* first, std::size_t row_pitch, std::size_t row_bytes, std::size_t count)
      : data(static_cast<char*>(const_cast<void*>(first))),
        pitch(row_pitch),
        width(row_bytes),
        height(count),
        space(space_of(first)) {
    require(width <= pitch, cudaErrorInvalidPitchValue);
    require(data && (space == Space::pageable || is_allocated(data, bytes())));
  }

  std::size_t bytes() const { return (height - 1) * pitch + width; }
  char* row(std::size_t index) const { return data + index * pitch; }
  bool on_device() const { return space == Space::device; }
  bool open() const { return space == Space::pageable || open_range(data, bytes(), "a copy or fill"); }
};

void copy_rows(const Rows& to, const Rows& from) {
  for (std::size_t i = 0; i < to.height; ++i) std::memmove(to.row(i), from.row(i), to.width);
}

void check_direction(const Rows& to, const Rows& from, cudaMemcpyKind kind) {
  require(kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  if (kind == cudaMemcpyDefault) return;
  require(to.on_device() == (kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice));
  require(from.on_device() == (kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice));
}

void fill_rows(const Rows& rows, int value) {
  for (std::size_t i = 0; i < rows.height; ++i) std::memset(rows.row(i), value, rows.width);
}

void submit_copy(const Rows& to, Rows from, Stream& stream) {
  const bool moves = device().settings.run_kernels || (!to.on_device() && !from.on_device());
  // A pageable source is staged before the call returns, but a graph reads it anew at every launch.
  std::shared_ptr<char[]> staging;
  if (moves && from.space == Space::pageable && !stream.capture) {
    staging.reset(new char[from.width * from.height]);
    const Rows staged(staging.get(), from.width, from.width, from.height);
    copy_rows(staged, from);
    from = staged;
  }
  const auto copy = [to, from, staging, moves] {
    settle_kernels();
    if (moves && (!to.open() || !from.open())) return;
    if (moves) copy_rows(to, from);
    if (!moves && !to.on_device()) fill_rows(to, 0);
    if (to.on_device() == from.on_device()) return;
    (to.on_device() ? device().counters.bytes_to_device : device().counters.bytes_to_host) += to.width * to.height;
  };
  stream.submit(copy, {.uploads = to.on_device() && !from.on_device() ? 1U : 0U});
}

cudaError_t allocate_call(Space space, void** data, std::size_t bytes) {
  return runtime_call([&] {
    require(data != nullptr);
    forbid_unsafe_call();
    install_traps();
    *data = allocate(space, bytes);
  });
}

/// The runtime may wait for pending work here, but does not promise to.
cudaError_t free_call(Space space, void* data) {
  return runtime_call([&] {
    forbid_unsafe_call();
    if (data) deallocate(space, data);
  });
}

}  // namespace

cudaError_t cudaMalloc(void** data, size_t bytes) { return allocate_call(Space::device, data, bytes); }
cudaError_t cudaMallocHost(void** data, size_t bytes) { return allocate_call(Space::pinned, data, bytes); }
cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned /*flags*/) { return cudaMallocHost(data, bytes); }
cudaError_t cudaFree(void* data) { return free_call(Space::device, data); }
cudaError_t cudaFreeHost(void* data) { return free_call(Space::pinned, data); }

cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned flags) {
  return runtime_call([&] {
    require(flags == 0 && space_of(on_host) == Space::pinned);
    *on_device = on_host;
  });
}

cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
  return runtime_call([&] {
    *total = device().settings.memory_limit;
    *available = *total - std::min(*total, allocated_device_bytes());
  });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return runtime_call([&] {
    if (width == 0 || height == 0) return;
    const Rows target(to, to_pitch, width, height), source(from, from_pitch, width, height);
    check_direction(target, source, kind);
    submit_copy(target, source, stream_of(stream));
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                         cudaMemcpyKind kind) {
  if (const cudaError_t status = cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind)) return status;
  // Despite its name, this call waits only if it must be done with the caller's host memory.
  bool waits = false;
  guarded([&] { waits = space_of(to) != Space::device || space_of(from) == Space::pinned; });
  return waits ? cudaStreamSynchronize(nullptr) : cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpy2D(to, bytes, from, bytes, bytes, 1, kind);
}

cudaError_t cudaMemset2DAsync(void* data, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
  return runtime_call([&] {
    if (width == 0 || height == 0) return;
    const Rows rows(data, pitch, width, height);
    require(rows.on_device());
    stream_of(stream).submit([rows, value] {
      settle_kernels();
      if (device().settings.run_kernels && rows.open()) fill_rows(rows, value);
    });
  });
}

cudaError_t cudaMemsetAsync(void* data, int value, size_t bytes, cudaStream_t stream) {
  return cudaMemset2DAsync(data, bytes, value, bytes, 1, stream);
}

cudaError_t cudaMemset(void* data, int value, size_t bytes) { return cudaMemsetAsync(data, value, bytes); }
