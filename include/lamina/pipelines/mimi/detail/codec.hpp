#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include <lamina/models/mimi.hpp>
#include <lamina/pipelines/codec_family.hpp>
#include <lamina/pipelines/detail/config_check.hpp>

namespace lamina::detail {

template <Backend B>
class MimiCodec final : public Codec {
 public:
  MimiCodec(const std::filesystem::path& folder, const PipelineOptions& options)
      : ctx_(options.context),
        mimi_(load_mimi<B>(folder, options.load)),
        encoder_(mimi_.make_encoder_state(ctx_)),
        decoder_(mimi_.make_decoder_state(ctx_)) {}

  CodecFormat format() const override {
    const MimiConfig& config = mimi_.config();
    return {config.sample_rate, config.frame_size(), config.codebooks(), config.codebook_size()};
  }

  std::vector<TokenId> encode(std::span<const float> samples, Index codebooks) override {
    return ctx_.download(mimi_.encode(ctx_, samples, codebooks, encoder_));
  }

  std::vector<TokenId> finish(Index codebooks) override {
    return ctx_.download(mimi_.finish(ctx_, codebooks, encoder_));
  }

  std::vector<float> decode(std::span<const TokenId> codes, Index codebooks) override {
    return ctx_.download(mimi_.decode(ctx_, codes, codebooks, decoder_));
  }

  void reset_encoder() override { encoder_.reset(); }
  void reset_decoder() override { decoder_.reset(); }

 private:
  Context<B> ctx_;
  Mimi<B> mimi_;
  MimiEncoderState<B> encoder_;
  MimiDecoderState<B> decoder_;
};

template <Backend B>
std::unique_ptr<Codec> open_mimi(const std::filesystem::path& folder, const PipelineOptions& options) {
  return std::make_unique<MimiCodec<B>>(folder, options);
}

/// The family of a `model_type` whose folders hold a Mimi, as a codec and nothing else.
template <Backend B>
Family mimi_family(const char* model_type) {
  return codec_family(Family(model_type), open_mimi<B>).check_with(check_configs<MimiConfig>);
}

}  // namespace lamina::detail
