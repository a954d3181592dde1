#pragma once

#include <lamina/core/detail/step_recorder.hpp>

namespace lamina {

/// A recurring step of one or more streams, which is replayed where the backend can (as a CUDA graph). The streams may
/// change between calls. It records anew when their number, rows, adapters or largest cache change, or the context
/// does.
template <Backend B>
class ReplayedStep {
 public:
  /// Runs `step` on the batch of `segments`, and advances their states. `step` follows the rules of op::Replay: each
  /// call uses the same model and outside tensors, and reads no position on the host. For any other step, assign a new
  /// ReplayedStep.
  void operator()(Context<B>& ctx, typename Batch<B>::Segments segments, FunctionRef<void(const Batch<B>&)> step) {
    recorder_.begin();
    const auto table = recorder_.add_table(segments);
    recorder_.run(ctx, detail::Record::at_once, [&] { step(recorder_.batch(ctx, table)); });
    recorder_.advance(table);
  }

 private:
  detail::StepRecorder<B> recorder_;
};

}  // namespace lamina
