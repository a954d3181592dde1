#include <lamina/backends/cpu/detail/kernel_table.ipp>
