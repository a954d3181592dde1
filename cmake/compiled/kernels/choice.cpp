#include <lamina/backends/cpu/detail/choose_kernels.ipp>
