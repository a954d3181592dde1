#include <lamina/core/thread_pool.ipp>
