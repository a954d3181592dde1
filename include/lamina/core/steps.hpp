#pragma once

#include <algorithm>
#include <utility>

#include <lamina/core/batch.hpp>

namespace lamina {

/// The rows of its input for which a model gives outputs.
enum class Outputs {
  last,  ///< The last of each stream.
  all,
  none,  ///< The input only enters the state.
};

/// Those rows of a step's x.
template <Backend B>
Tensor<B> select_rows(Context<B>& ctx, Tensor<B> x, const Batch<B>& batch, Outputs outputs) {
  const Index streams = std::ssize(batch.segments());
  if (outputs == Outputs::none) return ctx.tensor(0, x.cols());
  if (outputs == Outputs::all || streams == x.rows()) return x;
  Tensor<B> last = ctx.tensor(streams, x.cols());
  for (Index stream = 0, end = 0; stream < streams; ++stream) {
    end += batch.segments()[stream].rows;
    ctx(op::Copy{}, last.slice_rows(stream, 1), x.slice_rows(end - 1, 1));
  }
  return last;
}

/// Feeds the rows of `input` to one stream, in as many steps as its state asks for, and joins the outputs of
/// `step(ctx, rows, batch, outputs)`. An input that does not fit is refused before any of it runs, and so is one of
/// several steps where attention is not causal.
template <Backend B, class T>
Tensor<B> run_in_steps(Context<B>& ctx, const auto& step, BasicView<typename B::Memory, T> input, State<B>& state,
                       Outputs outputs) {
  if (input.rows() == 0) throw InputError("the input is empty; a model needs at least one token or row");
  state.check_room(input.rows());
  Tensor<B> joined;
  for (Index first = 0; first < input.rows(); first += state.step_rows()) {
    const Index rows = std::min(state.step_rows(), input.rows() - first);
    const bool last = first + rows == input.rows();
    Batch<B> batch(ctx, state, rows, detail::Cut{!last});
    Tensor<B> part = step(ctx, View<B, std::remove_const_t<T>>(input.slice_rows(first, rows)), batch,
                          last || outputs == Outputs::all ? outputs : Outputs::none);
    if (outputs == Outputs::all && rows < input.rows()) {
      if (first == 0) joined = ctx.tensor(input.rows(), part.cols());
      ctx(op::Copy{}, joined.slice_rows(first, rows), part);
    } else {
      joined = std::move(part);
    }
    batch.advance();
  }
  return joined;
}

}  // namespace lamina
