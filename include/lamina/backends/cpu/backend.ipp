#pragma once

#include <lamina/backends/cpu/backend.hpp>
#include <lamina/core/detail/linkage.hpp>

#ifdef LAMINA_COMPILED
#include <lamina/backends/cpu/detail/compute.hpp>
#endif

namespace lamina {
namespace detail::cpu {

LAMINA_BODY Matrix::Matrix(const StoredTensor& dense, ThreadPool& /*threads*/)
    : rows_(dense.shape().at(0)), cols_(dense.shape().at(1)), dense_(dense.aligned()) {
  if (!is_weight_type(dense.dtype())) throw InputError("a matrix is F32, F16 or BF16, not ", name_of(dense.dtype()));
}

LAMINA_BODY Matrix::Matrix(const GroupedWeights& weights, ThreadPool& threads)
    : rows_(weights.rows), cols_(weights.cols()), codes_(pack_codes(weights, threads)) {}

}  // namespace detail::cpu

LAMINA_BODY std::string_view Cpu::instruction_set() {
#ifdef LAMINA_COMPILED
  return detail::cpu::chosen_kernels().instruction_set;
#else
  return kInstructionSet;
#endif
}

LAMINA_BODY Cpu::Cpu(const ContextOptions& options) : threads_(options.threads), precision_(options.precision) {
  instruction_set();  // So that a bad LAMINA_ISA is refused here, and not in the middle of a step.
}

}  // namespace lamina
