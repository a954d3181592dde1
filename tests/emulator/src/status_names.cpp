// The names and descriptions of the statuses that the emulator can return.
#include <cstddef>

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

namespace {

struct Entry {
  int status;
  const char* name;
  const char* text;
};

#define ENTRY(status, text) \
  Entry { status, #status, text }

constexpr Entry runtime_entries[] = {
    ENTRY(cudaSuccess, "no error"),
    ENTRY(cudaErrorInvalidValue, "invalid argument"),
    ENTRY(cudaErrorMemoryAllocation, "out of memory"),
    ENTRY(cudaErrorInvalidConfiguration, "invalid configuration argument"),
    ENTRY(cudaErrorInvalidPitchValue, "invalid pitch argument"),
    ENTRY(cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"),
    ENTRY(cudaErrorInsufficientDriver, "CUDA driver version is insufficient for CUDA runtime version"),
    ENTRY(cudaErrorNoDevice, "no CUDA-capable device is detected"),
    ENTRY(cudaErrorInvalidDevice, "invalid device ordinal"),
    ENTRY(cudaErrorInvalidResourceHandle, "invalid resource handle"),
    ENTRY(cudaErrorIllegalState, "the operation cannot be performed in the present state"),
    ENTRY(cudaErrorNotReady, "device not ready"),
    ENTRY(cudaErrorIllegalAddress, "an illegal memory access was encountered"),
    ENTRY(cudaErrorMisalignedAddress, "misaligned address"),
    ENTRY(cudaErrorLaunchFailure, "unspecified launch failure"),
    ENTRY(cudaErrorNotSupported, "operation not supported"),
    ENTRY(cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"),
    ENTRY(cudaErrorStreamCaptureInvalidated, "operation failed due to a previous error during capture"),
    ENTRY(cudaErrorStreamCaptureIsolation, "dependency created on uncaptured work in another stream"),
    ENTRY(cudaErrorStreamCaptureImplicit,
          "operation would make the legacy stream depend on a capturing blocking stream"),
    ENTRY(cudaErrorCapturedEvent, "operation not permitted on an event last recorded in a capturing stream"),
    ENTRY(cudaErrorStreamCaptureWrongThread,
          "attempt to terminate a thread-local capture sequence from another thread"),
};

constexpr Entry cublas_entries[] = {
    ENTRY(CUBLAS_STATUS_SUCCESS, "success"),
    ENTRY(CUBLAS_STATUS_NOT_INITIALIZED, "the library was not initialized"),
    ENTRY(CUBLAS_STATUS_ALLOC_FAILED, "the resource allocation failed"),
    ENTRY(CUBLAS_STATUS_INVALID_VALUE, "an unsupported value or parameter was passed to the function"),
    ENTRY(CUBLAS_STATUS_EXECUTION_FAILED, "the function failed to launch on the GPU"),
    ENTRY(CUBLAS_STATUS_NOT_SUPPORTED, "the requested functionality is not supported"),
};

template <std::size_t size>
Entry look_up(const Entry (&entries)[size], int status) {
  for (const Entry& entry : entries) {
    if (entry.status == status) return entry;
  }
  return {status, "unrecognized error code", "unrecognized error code"};
}

}  // namespace

const char* cudaGetErrorName(cudaError_t status) { return look_up(runtime_entries, status).name; }
const char* cudaGetErrorString(cudaError_t status) { return look_up(runtime_entries, status).text; }
const char* cublasGetStatusName(cublasStatus_t status) { return look_up(cublas_entries, status).name; }
const char* cublasGetStatusString(cublasStatus_t status) { return look_up(cublas_entries, status).text; }
