// poisoned_pool CASE: built by test_lifetimes.py as two objects, as a user's file and the compiled library would be.
// Only the one with main has AddressSanitizer.
#include <algorithm>
#include <memory>
#include <string_view>

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <lamina/core/tensor.hpp>

using SharedPool = std::shared_ptr<lamina::Pool<lamina::HostMemory>>;
using lamina::HostTensor;
using lamina::Index;

HostTensor<> library_makes(const SharedPool& pool, Index size);
void library_drops(HostTensor<>& tensor);

#ifdef AS_LIBRARY

// Flattened, so that the linker cannot give these the other object's copy of the pool.
[[gnu::flatten]] HostTensor<> library_makes(const SharedPool& pool, Index size) { return {1, size, pool}; }
[[gnu::flatten]] void library_drops(HostTensor<>& tensor) { tensor = {}; }

#else

namespace {

void fill(lamina::HostView<> values) { std::ranges::fill(values.span(), 1.0F); }

/// Each side reuses the block that the other gave back, and at last the block's addresses are mapped again.
bool use_soundly(const SharedPool& pool, Index size) {
  float* const block = library_makes(pool, size).data();
  HostTensor<> theirs = library_makes(pool, size);
  fill(theirs);
  library_drops(theirs);
  fill(HostTensor<>(1, size, pool));
  const bool reused = HostTensor<>(1, size, pool).data() == block;
  pool->trim();
  if (size < (1 << 20)) return reused;
  // A mapping that the sanitizer does not see, as a driver's would be.
  const long mapped = ::syscall(SYS_mmap, block, 4096, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  if (mapped == -1) return false;
  fill({block, 1, 1024});
  return reused;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::string_view name = argv[1];
  const auto pool = std::make_shared<SharedPool::element_type>();
  if (name == "sound") return use_soundly(pool, 100) && use_soundly(pool, 1 << 20) ? 0 : 3;
  HostTensor<> tensor = library_makes(pool, name == "large" ? 1 << 20 : 100);
  const lamina::HostView<> view = tensor;
  if (name == "dropped_by_the_library") {
    library_drops(tensor);
  } else {
    tensor = {};
  }
  fill(view);
}

#endif
