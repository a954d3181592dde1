#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include <lamina/backends/cpu/detail/codes.hpp>
#include <lamina/backends/detail/host.hpp>
#include <lamina/core/backend.hpp>

// The two ways to build may pack weights differently. With the tag, a program whose files use both links two backends,
// and not a mixture.
#ifdef LAMINA_COMPILED
#define LAMINA_CPU_TAG [[gnu::abi_tag("compiled")]]
#else
#define LAMINA_CPU_TAG
#include <lamina/backends/cpu/detail/kernels/packed_codes.hpp>
#endif

namespace lamina {
namespace detail::cpu {

/// Dense weights stay where they are, usually in a mapped file; integers are repacked.
class LAMINA_CPU_TAG Matrix {
 public:
  static constexpr bool kColumnScales = true;

  Matrix() = default;
  Matrix(const StoredTensor& dense, ThreadPool& threads);
  Matrix(const GroupedWeights& weights, ThreadPool& threads);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index bytes() const { return codes_ ? codes_->bytes() : std::ssize(dense_.bytes()); }

  /// Null for dense weights.
  const Codes* codes() const { return codes_.get(); }

  DType dense_type() const { return dense_.dtype(); }
  const std::byte* dense_bytes() const { return dense_.bytes().data(); }

 private:
  Index rows_ = 0;
  Index cols_ = 0;
  StoredTensor dense_;
  std::shared_ptr<const Codes> codes_;
};

}  // namespace detail::cpu

/// The default backend: vector kernels on a pool of threads. The number of threads changes no bit of any result.
class LAMINA_CPU_TAG Cpu : public detail::HostBackend {
 public:
  using Matrix = detail::cpu::Matrix;
  static constexpr bool kInt8Cache = true;

  /// What the kernels were compiled for. With lamina::compiled that is several sets; see instruction_set().
#ifdef LAMINA_COMPILED
  static constexpr std::string_view kInstructionSet = "chosen at run time";
#else
  static constexpr std::string_view kInstructionSet = detail::cpu::kInstructionSet;
#endif

  /// The kernels that run in this process, such as "AVX2". lamina::compiled takes the best that the processor has, or
  /// those that the variable LAMINA_ISA names; it throws if they are unknown or the processor cannot run them.
  static std::string_view instruction_set();

  explicit Cpu(const ContextOptions& options);

  /// For the tasks of an operation of your own.
  ThreadPool& threads() { return threads_; }
  Precision precision() const { return precision_; }

 private:
  ThreadPool threads_;
  Precision precision_;
};

template <>
inline constexpr CacheOrder kCacheOrder<Cpu> = CacheOrder::by_head_tiled;

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/backends/cpu/backend.ipp>
#endif
