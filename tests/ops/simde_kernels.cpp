// Takes the place of the library's choice of kernels, with those that simde_avx512.hpp selects.
#include <lamina/backends/cpu/detail/kernel_table.ipp>

const lamina::detail::cpu::KernelTable& lamina::detail::cpu::chosen_kernels() { return kTable; }
