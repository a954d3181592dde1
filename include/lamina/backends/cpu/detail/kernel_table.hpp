#pragma once

#include <memory>
#include <string_view>

#include <lamina/backends/cpu/backend.hpp>

namespace lamina::detail::cpu {

template <class Op, class Signature = typename Op::template Signature<Cpu>>
struct Kernel;

template <class Op, class... Args>
struct Kernel<Op, void(Args...)> {
  void (*compute)(Cpu&, Op, Args...);
};

template <class... Ops>
struct KernelsOf : Kernel<Ops>... {};

using OperationKernels =
    KernelsOf<op::Fill, op::Copy, op::Affine, op::SoftCap, op::Add, op::MultiplyAdd, op::Activate, op::Gate, op::MatMul,
              op::MatMulMany, op::GatherRows, op::RmsNorm, op::LayerNorm, op::InstanceNorm, op::Rope, op::CacheWrite,
              op::RopeCacheWrite, op::Attend, op::ArgMax, op::Sample, op::Penalize>;

/// All that lamina::compiled holds once for each instruction set. The functions are those of the same names in
/// kernels/.
struct KernelTable {
  std::string_view instruction_set;
  OperationKernels operations;
  std::shared_ptr<const Codes> (*pack_codes)(const GroupedWeights& weights, ThreadPool& threads);
  float (*read_streams)(const float* data, Index size, int streams);
  Index (*multiply_add_chains)(float* values, Index rounds);
  Index (*byte_dot_chains)(float* values, Index rounds);
};

/// The same table for the life of the process.
const KernelTable& chosen_kernels();

}  // namespace lamina::detail::cpu
