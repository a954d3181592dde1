#pragma once

#include <concepts>
#include <memory>

#include <lamina/core/grouped_weights.hpp>
#include <lamina/core/memory.hpp>
#include <lamina/core/pool.hpp>
#include <lamina/core/stored_tensor.hpp>
#include <lamina/core/thread_pool.hpp>

namespace lamina {

/// What a context trades between speed and accuracy. Sums are float32 or integer in both.
enum class Precision {
  fast,   ///< 8-bit activations against integer weights, and 16-bit KV caches.
  exact,  ///< float32 activations and caches.
};

/// How the states of a context keep keys and values.
enum class CacheFormat {
  floats,  ///< F16 in fast precision, and float32 in exact.
  int8,    ///< Bytes, with a float32 scale for each head of each position. The backend must declare `kInt8Cache`.
};

/// What a Context, and its backend, are made from.
struct ContextOptions {
  Precision precision = Precision::fast;
  int threads = 0;  ///< 0 means available_threads().
  CacheFormat cache = CacheFormat::floats;
};

/// A [rows, cols] = [out, in] weight matrix in a backend's private layout. Copies share the weights.
template <class M>
concept PackedMatrix = std::semiregular<M> && std::constructible_from<M, const StoredTensor&, ThreadPool&> &&
                       std::constructible_from<M, const GroupedWeights&, ThreadPool&> && requires(const M matrix) {
                         { matrix.rows() } -> std::same_as<Index>;
                         { matrix.cols() } -> std::same_as<Index>;
                         { matrix.bytes() } -> std::same_as<Index>;
                       };

/// A policy that gives a memory, a matrix and a pool. It implements an operation with a function
/// `run(backend, op, args...)`, which argument-dependent lookup finds.
template <class B>
concept Backend = Memory<typename B::Memory> && PackedMatrix<typename B::Matrix> &&
                  std::constructible_from<B, const ContextOptions&> && requires(B backend) {
                    { backend.pool() } -> std::convertible_to<std::shared_ptr<Pool<typename B::Memory>>>;
                  };

template <Backend B>
class Context;

namespace detail {

/// Whether each operation and each step has a high fixed cost, so that fusing, recording and longer steps pay. A
/// backend says so for its exact type: one that wraps it or derives from it may replace or count the plain operations.
template <class B>
inline constexpr bool kHighFixedCost = false;

template <class B>
concept KeepsInt8Caches = B::kInt8Cache;

template <class B>
concept HasAttentionVariants = B::kAttentionVariants;

/// A backend that was written without `feature` in mind would ignore it.
template <class B>
void require_attention_variants(const char* feature) {
  if (!HasAttentionVariants<B>) throw InputError(feature, " needs a backend that declares kAttentionVariants");
}

/// Converts arguments to the types of the operation's signature, so that a backend writes one plain overload.
template <class B, class Op, class Signature = typename Op::template Signature<B>>
struct Dispatch;

template <class B, class Op, class Result, class... Args>
struct Dispatch<B, Op, Result(Args...)> {
  static constexpr bool kNative = requires(B& backend, const Op& op, Args... args) { run(backend, op, args...); };
  static constexpr bool kComposed = requires(Context<B>& ctx, const Op& op, Args... args) { op.unfused(ctx, args...); };

  static Result call(Context<B>& ctx, const Op& op, Args... args) {
    if constexpr (requires { op.check(args...); }) op.check(args...);
    if constexpr (kNative) {
      return run(ctx.backend(), op, args...);
    } else {
      return op.unfused(ctx, args...);
    }
  }
};

}  // namespace detail

/// The backend has its own `run` for the operation.
template <class B, class Op>
concept Implements = detail::Dispatch<B, Op>::kNative;

/// The backend implements each operation, or the operation is a composition of others.
template <class B, class... Ops>
concept Supports = ((Implements<B, Ops> || detail::Dispatch<B, Ops>::kComposed) && ...);

}  // namespace lamina
