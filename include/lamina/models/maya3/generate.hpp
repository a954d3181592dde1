#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include <lamina/models/maya3/frame_loop.hpp>
#include <lamina/models/maya3/frame_stream.hpp>

namespace lamina::maya3 {

/// Is given the codes of each frame as it is made, with the number of its piece, and returns false to cancel.
using FrameCallback = FunctionRef<bool(Index piece, std::span<const TokenId> codes)>;

/// Speaks a script as Mimi codes. The result has an entry for each piece that was begun.
template <Backend B, Projection<B> P>
std::vector<Spoken> generate_frames(Context<B>& ctx, const Maya3<B, P>& model, const Script& script,
                                    const SpeechOptions& options, FrameCallback on_frame) {
  options.check();
  if (script.pieces.empty()) throw InputError("the script has no pieces");
  Index longest = 0;
  for (const Piece& piece : script.pieces) {
    if (piece.most_frames < 1 || piece.most_frames > ConfigFile::kMaxSize)
      throw InputError("a piece's most_frames is ", piece.most_frames, "; expected 1 to ", ConfigFile::kMaxSize);
    longest = std::max(longest, std::ssize(piece.ids) + piece.most_frames);
  }
  detail::Random random(options.seed);
  const SamplingOptions depth{
      .temperature = options.depth_temperature, .top_k = options.depth_top_k, .seed = random.bits()};
  FrameStream stream(ctx, model, script.conditioning,
                     {script.conditioning.rows(model.config()) + longest, options.codebooks, depth});
  std::vector<Spoken> spoken;
  for (const Piece& piece : script.pieces) {
    const auto emit = [&](std::span<const TokenId> codes) { return on_frame(std::ssize(spoken), codes); };
    spoken.push_back(detail::tts::run_piece(stream, piece, options, random, emit));
    if (spoken.back().ending == Ending::cancelled) break;
  }
  return spoken;
}

}  // namespace lamina::maya3
