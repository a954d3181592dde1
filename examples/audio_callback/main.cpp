// Mimi inside an audio callback, on Eigen buffers.   audio_callback MIMI_FOLDER
// It counts allocations to show that the callback makes none once it is warm.
#include <cstdio>

#include <lamina/interop/eigen.hpp>
#include <lamina/lamina.hpp>
#include <lamina/models/mimi.hpp>

#include "allocations.hpp"

using namespace lamina;

/// Passes sound through the codec, a frame at a time.
class RoundTrip {
 public:
  explicit RoundTrip(const std::filesystem::path& folder)
      : mimi_(load_mimi<Cpu>(folder)),
        encoder_(mimi_.make_encoder_state(ctx_)),
        decoder_(mimi_.make_decoder_state(ctx_)) {
    Eigen::VectorXf silence = Eigen::VectorXf::Zero(frame_size());
    for (int frame = 0; frame < 3; ++frame) process(silence, silence);  // Fills the context's pool.
    encoder_.reset();
    decoder_.reset();
  }

  Index frame_size() const { return mimi_.frame_size(); }

  /// The callback.
  void process(const Eigen::VectorXf& in, Eigen::VectorXf& out) {
    const Tensor<Cpu, TokenId> codes = mimi_.encode(ctx_, as_view(in).span(), 8, encoder_);
    out = as_eigen(mimi_.decode(ctx_, codes, decoder_));
  }

 private:
  Context<Cpu> ctx_{{.threads = 1}};  // A callback should not wait for other threads.
  Mimi<Cpu> mimi_;
  Mimi<Cpu>::EncoderState encoder_;
  Mimi<Cpu>::DecoderState decoder_;
};

int main(int argc, char** argv) try {
  if (argc != 2) return std::fputs("usage: audio_callback MIMI_FOLDER\n", stderr), 2;
  RoundTrip effect(argv[1]);
  const Eigen::VectorXf tone = 0.3F * Eigen::VectorXf::LinSpaced(effect.frame_size(), 0.0F, 220.0F).array().sin();
  Eigen::VectorXf out(effect.frame_size());
  const std::size_t before = example::allocations();
  for (int frame = 0; frame < 50; ++frame) effect.process(tone, out);
  const std::size_t made = example::allocations() - before;
  std::printf("%zu allocations in 50 frames; the last has a level of %.3f\n", made, out.norm());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
