#pragma once

#include <memory>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <lamina/core/backend.hpp>
#include <lamina/core/ops.hpp>
#include <lamina/core/tensor.hpp>

namespace lamina {

template <Backend B>
class Batch;

/// While it lives, is told of each layer that its context runs, by key prefix. Calls nest as the layers do.
/// It hides any observer made before it.
template <Backend B>
class Observer {
 public:
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() { ctx_.observer_ = outer_; }

  virtual void enter(Context<B>& /*ctx*/, std::string_view /*layer*/) {}
  virtual void leave(Context<B>& ctx, std::string_view layer, View<B> output) = 0;

 protected:
  explicit Observer(Context<B>& ctx, bool active = true) : ctx_(ctx), outer_(ctx.observer_) {
    if (active) ctx.observer_ = this;
  }

 private:
  Context<B>& ctx_;
  Observer* outer_;
};

/// Runs operations for one caller at a time. It holds the threads or the stream, the precision, and the pool of
/// tensors.
template <Backend B>
class Context {
 public:
  /// `extra` goes to the backend's constructor: a CUDA stream, for instance.
  template <class... Extra>
  explicit Context(const ContextOptions& options, Extra&&... extra)
      : backend_(options, std::forward<Extra>(extra)...), precision_(options.precision), cache_(options.cache) {
    if (cache_ == CacheFormat::int8 && !detail::KeepsInt8Caches<B>) throw InputError("this backend has no int8 cache");
  }
  Context() : Context(ContextOptions{}) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  template <class Op, class... Args>
    requires Supports<B, Op>
  decltype(auto) operator()(const Op& op, Args&&... args) {
    return detail::Dispatch<B, Op>::call(*this, op, std::forward<Args>(args)...);
  }

  B& backend() { return backend_; }
  Precision precision() const { return precision_; }
  CacheFormat cache_format() const { return cache_; }

  /// A tensor from the pool, with undefined values.
  template <class T = float>
  Tensor<B, T> tensor(Index rows, Index cols) {
    return {rows, cols, backend_.pool()};
  }

  /// Pooled host memory, for staging.
  template <class T = float>
  HostTensor<T> host_tensor(Index rows, Index cols) {
    return {rows, cols, host_pool_};
  }

  Tensor<B> copy(View<B> x) {
    Tensor<B> y = tensor(x.rows(), x.cols());
    (*this)(op::Copy{}, y, x);
    return y;
  }

  /// Host values as a new tensor with rows of `cols`.
  template <std::ranges::contiguous_range Values, class T = std::ranges::range_value_t<Values>>
  Tensor<B, T> upload(const Values& values, Index cols) {
    Tensor<B, T> y = tensor<T>(HostView<const T>(values, cols).rows(), cols);
    write(y, values);
    return y;
  }

  template <class T>
  void write(MutableView<B, T> to, std::type_identity_t<std::span<const T>> values) {
    for_each_run(to, values, [&](T* run, auto part) { (*this)(op::Upload{}, run, std::as_bytes(part)); });
  }

  template <class T>
  void read(BasicView<typename B::Memory, T> from, std::span<std::remove_const_t<T>> values) {
    for_each_run(from, values, [&](T* run, auto part) { (*this)(op::Download{}, std::as_writable_bytes(part), run); });
  }

  template <class T>
  std::vector<std::remove_const_t<T>> download(BasicView<typename B::Memory, T> from) {
    std::vector<std::remove_const_t<T>> values(from.size());
    read(from, values);
    return values;
  }

  void synchronize() { (*this)(op::Synchronize{}); }

  /// Gives the memory of dead tensors back to the system.
  void trim() {
    synchronize();
    backend_.pool()->trim();
    host_pool_->trim();
  }

  /// op::Replay, except that an observer sees every run.
  void replay(Recording& recording, FunctionRef<void()> step) {
    if (observer_ != nullptr) return step();
    (*this)(op::Replay{}, recording, step);
  }

  bool observed() const { return observer_ != nullptr; }

  /// Runs the body of a layer, which returns its output, under the observer's eyes. A layer with no name is not shown.
  template <class Body>
  auto observe(std::string_view layer, Body body) {
    const bool shown = observer_ != nullptr && !layer.empty();
    if (shown) observer_->enter(*this, layer);
    auto output = body();
    if (shown) observer_->leave(*this, layer, output);
    return output;
  }

  /// The step in progress, or null.
  const Batch<B>* batch() const { return batch_; }

 private:
  friend class Batch<B>;
  friend class Observer<B>;

  static void for_each_run(auto view, auto values, auto visit) {
    if (view.size() != std::ssize(values)) {
      throw InputError("a [", view.rows(), ", ", view.cols(), "] tensor does not hold ", values.size(), " values");
    }
    if (view.empty()) return;
    if (view.contiguous()) return visit(view.data(), values);
    for (Index row = 0; row < view.rows(); ++row) {
      visit(view.data() + row * view.stride(), values.subspan(row * view.cols(), view.cols()));
    }
  }

  B backend_;
  Precision precision_;
  CacheFormat cache_;
  std::shared_ptr<Pool<HostMemory>> host_pool_ = std::make_shared<Pool<HostMemory>>();
  Observer<B>* observer_ = nullptr;
  const Batch<B>* batch_ = nullptr;
};

}  // namespace lamina
