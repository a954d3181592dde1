#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include <lamina/layers/projection.hpp>

namespace lamina::detail {

/// A convolution as it is computed. A transposed one is a plain one that gives several `phases` for each window.
struct ConvShape {
  Index in = 0;
  Index out = 0;
  Index taps = 1;
  Index stride = 1;
  Index dilation = 1;
  Index groups = 1;
  Index phases = 1;

  /// The rows from a window's first tap to its last.
  Index span() const { return (taps - 1) * dilation + 1; }
  Index windows(Index rows) const { return rows < span() ? 0 : (rows - span()) / stride + 1; }
  Index rows_under(Index windows) const { return (windows - 1) * stride + span(); }
  bool depthwise() const { return groups > 1 && groups == in && groups == out; }
};

/// An element-wise function of a convolution's input, y = f(x), which takes the place of the copy that joins the input
/// to a stream's earlier rows.
template <Backend B>
using ConvPrelude = void (*)(Context<B>& ctx, MutableView<B> y, View<B> x);

/// The input of a convolution between what precedes and what follows it, read as one signal without joining them.
template <Backend B>
struct ConvSignal {
  std::array<View<B>, 3> parts;
  ConvPrelude<B> prelude = nullptr;  ///< Still to be applied to parts[1].

  Index rows() const { return parts[0].rows() + parts[1].rows() + parts[2].rows(); }

  /// Fills `to` from row `first` and column `col` on.
  void copy(Context<B>& ctx, MutableView<B> to, Index first, Index col = 0) const {
    for (const View<B>& part : parts) {
      const Index begin = std::max<Index>(first, 0);
      const Index count = std::min(part.rows(), first + to.rows()) - begin;
      if (count > 0) {
        const MutableView<B> y = to.slice_rows(begin - first, count);
        const View<B> x = part.slice_rows(begin, count).slice_cols(col, to.cols());
        is_ready(part) ? ctx(op::Copy{}, y, x) : prelude(ctx, y, x);
      }
      first -= part.rows();
    }
  }

  /// A contiguous block: in place where a part holds it as one, and else in `storage`.
  View<B> block(Context<B>& ctx, Tensor<B>& storage, Index first, Index count, Index col, Index cols) const {
    for (Index start = first; const View<B>& part : parts) {
      if (is_ready(part) && start >= 0 && start + count <= part.rows()) {
        const View<B> inside = part.slice_rows(start, count).slice_cols(col, cols);
        if (inside.contiguous()) return inside;
      }
      start -= part.rows();
    }
    storage = ctx.tensor(count, cols);
    copy(ctx, storage, first, col);
    return storage;
  }

 private:
  bool is_ready(const View<B>& part) const { return prelude == nullptr || &part != &parts[1]; }
};

/// The weights of a convolution, and their product with the windows of signals.
template <Backend B>
  requires Supports<B, op::MatMul, op::MultiplyAdd, op::Copy, op::Fill>
class ConvKernel {
 public:
  /// `make` gives [phases * out, taps * in / groups], tap by tap within a row.
  ConvKernel(const Scope<B>& at, const ConvShape& shape, bool bias, FunctionRef<StoredTensor()> make) : shape_(shape) {
    if (bias) {
      const WeightRef stored = at.require("bias", {shape.out});
      bias_ = at.build_constant(width(), [&] { return repeated(stored.read().floats(), shape.phases); });
    }
    if (shape.depthwise()) {
      taps_ = at.build_constant(width(), [&] { return by_tap(make().floats()); });
    } else if (shape.groups == 1) {
      matrices_.push_back(at.build_matrix("weight", make));
    } else {
      std::optional<StoredTensor> all;
      const Index rows = shape.out / shape.groups;
      for (Index first = 0; first < width(); first += rows) {
        matrices_.push_back(
            at.build_matrix("weight", [&] { return (all ? *all : *(all = make())).slice(first, rows); }));
      }
    }
  }

  const ConvShape& shape() const { return shape_; }

  /// The outputs of one window.
  Index width() const { return shape_.phases * shape_.out; }

  /// A row of y for each window of each signal.
  void operator()(Context<B>& ctx, MutableView<B> y, std::span<const ConvSignal<B>> signals) const {
    // Short signals share a product, and so one reading of the weights.
    const bool shared = signals.size() > 1 && shape_.groups == 1 && !y.empty() && y.rows() <= kGatheredRows;
    const Tensor<B> gathered = ctx.tensor(shared ? y.rows() : 0, shape_.taps * shape_.in);
    Index row = 0;
    for (const ConvSignal<B>& signal : signals) {
      const Index windows = shape_.windows(signal.rows());
      if (windows > 0 && shared) {
        Tensor<B> storage;
        gather(ctx, gathered.slice_rows(row, windows),
               signal.block(ctx, storage, 0, shape_.rows_under(windows), 0, shape_.in));
      } else if (windows > 0) {
        convolve(ctx, y.slice_rows(row, windows), signal);
      }
      row += windows;
    }
    if (shared) ctx(op::MatMul{}, y, gathered, matrices_[0], bias_);
  }

 private:
  static constexpr Index kSlabRows = 4096;     // The windows at a time, which bounds every copy of the input.
  static constexpr Index kGatheredRows = 256;  // The same where each window is copied by itself.

  static std::vector<float> repeated(const std::vector<float>& values, Index times) {
    std::vector<float> all;
    for (Index time = 0; time < times; ++time) all.insert(all.end(), values.begin(), values.end());
    return all;
  }

  /// [width, taps] to [taps, width].
  std::vector<float> by_tap(const std::vector<float>& values) const {
    std::vector<float> turned(values.size());
    for (Index at = 0; at < std::ssize(values); ++at)
      turned[at % shape_.taps * width() + at / shape_.taps] = values[at];
    return turned;
  }

  /// For each of `windows` windows of a contiguous block, `cols` values from the start of a tap on.
  View<B> from_tap(View<B> block, Index windows, Index tap, Index cols) const {
    return {block.data() + tap * shape_.dilation * block.cols(), windows, cols, shape_.stride * block.cols()};
  }

  void gather(Context<B>& ctx, MutableView<B> windows, View<B> block) const {
    const Index run = shape_.dilation == 1 ? windows.cols() : block.cols();
    for (Index col = 0; col < windows.cols(); col += run) {
      ctx(op::Copy{}, windows.slice_cols(col, run), from_tap(block, windows.rows(), col / run, run));
    }
  }

  void convolve(Context<B>& ctx, MutableView<B> y, const ConvSignal<B>& signal) const {
    if (shape_.depthwise() && y.rows() == 1) return multiply_window(ctx, y, signal);
    const Index slab = shape_.dilation == 1 ? kSlabRows : kGatheredRows;
    const Index cols = shape_.depthwise() ? shape_.in : shape_.in / shape_.groups;
    for (Index first = 0; first < y.rows(); first += slab) {
      const MutableView<B> part = y.slice_rows(first, std::min(slab, y.rows() - first));
      for (Index col = 0; col < shape_.in; col += cols) {
        Tensor<B> storage;
        const View<B> block =
            signal.block(ctx, storage, first * shape_.stride, shape_.rows_under(part.rows()), col, cols);
        if (shape_.depthwise()) {
          multiply_channels(ctx, part, block);
        } else {
          multiply_group(ctx, part, block, col / cols);
        }
      }
    }
  }

  void multiply_group(Context<B>& ctx, MutableView<B> y, View<B> block, Index group) const {
    View<B> windows = from_tap(block, y.rows(), 0, shape_.taps * block.cols());
    Tensor<B> gathered;
    if (shape_.span() != shape_.taps) {
      windows = gathered = ctx.tensor(windows.rows(), windows.cols());
      gather(ctx, gathered, block);
    }
    for (Index at = group; at < std::ssize(matrices_); at += shape_.groups) {
      const Index outputs = matrices_[at].rows();
      const View<B> bias = bias_.empty() ? View<B>() : bias_.slice_cols(at * outputs, outputs);
      ctx(op::MatMul{}, y.slice_cols(at * outputs, outputs), windows, matrices_[at], bias);
    }
  }

  void fill_with_bias(Context<B>& ctx, MutableView<B> y) const {
    if (bias_.empty()) {
      ctx(op::Fill{}, y);
    } else {
      ctx(op::Copy{}, y, bias_.broadcast(y.rows()));
    }
  }

  /// A single depthwise window. Its phases can be rows, so one operation serves them all, and no taps need joining.
  void multiply_window(Context<B>& ctx, MutableView<B> y, const ConvSignal<B>& signal) const {
    fill_with_bias(ctx, y);
    for (Index tap = 0; tap < shape_.taps; ++tap) {
      Tensor<B> storage;
      const View<B> row = signal.block(ctx, storage, tap * shape_.dilation, 1, 0, shape_.in);
      ctx(op::MultiplyAdd{}, y.reshaped(shape_.out), row.broadcast(shape_.phases),
          taps_.slice_rows(tap, 1).reshaped(shape_.out));
    }
  }

  void multiply_channels(Context<B>& ctx, MutableView<B> y, View<B> block) const {
    fill_with_bias(ctx, y);
    for (Index col = 0; col < width(); col += shape_.out) {
      for (Index tap = 0; tap < shape_.taps; ++tap) {
        ctx(op::MultiplyAdd{}, y.slice_cols(col, shape_.out), from_tap(block, y.rows(), tap, shape_.in),
            taps_.slice_rows(tap, 1).slice_cols(col, shape_.out).broadcast(y.rows()));
      }
    }
  }

  ConvShape shape_;
  std::vector<typename B::Matrix> matrices_;  // One, or with groups one for each phase and group.
  Parameter<B> taps_;                         // [taps, width], in their place for depthwise weights.
  Parameter<B> bias_;
};

}  // namespace lamina::detail
