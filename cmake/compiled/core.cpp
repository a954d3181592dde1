#include <lamina/backends/cpu/backend.ipp>
#include <lamina/core/detail/finite.ipp>
#include <lamina/core/thread_pool.ipp>
