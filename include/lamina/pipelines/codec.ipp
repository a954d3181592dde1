#pragma once

#include <lamina/backends/cpu.hpp>
#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/detail/audio_checks.hpp>
#include <lamina/pipelines/codec.hpp>
#include <lamina/pipelines/codec_families.hpp>

namespace lamina {

LAMINA_BODY CodecPipeline::CodecPipeline(const std::filesystem::path& folder, const PipelineOptions& options)
    : CodecPipeline(codec_families<Cpu>(), folder, options) {}

LAMINA_BODY CodecPipeline::CodecPipeline(const Families& families, const std::filesystem::path& folder,
                                         const PipelineOptions& options)
    : codec_(detail::open_job<detail::CodecJob>(families, folder, options)), format_(codec_->format()) {}

LAMINA_BODY void CodecPipeline::check(const Families& families, const std::filesystem::path& folder) {
  families.check<detail::CodecJob>(folder);
}

LAMINA_BODY std::vector<TokenId> CodecPipeline::encode(std::span<const float> samples, Index codebooks) {
  detail::check_codebooks(codebooks, format_.codebooks);
  detail::check_samples(samples);
  codec_->reset_encoder();
  std::vector<TokenId> codes = push_samples(samples, codebooks);
  for (const TokenId code : finish(codebooks)) codes.push_back(code);
  return codes;
}

LAMINA_BODY std::vector<float> CodecPipeline::decode(std::span<const TokenId> codes, Index codebooks) {
  detail::check_frames(codes, codebooks, format_.codebooks, format_.codebook_size);
  codec_->reset_decoder();
  return push_codes(codes, codebooks);
}

LAMINA_BODY std::vector<TokenId> CodecPipeline::push_samples(std::span<const float> samples, Index codebooks) {
  detail::check_codebooks(codebooks, format_.codebooks);
  detail::check_samples(samples);
  std::vector<TokenId> codes = codec_->encode(samples, codebooks);
  detail::check_chosen(codes);
  return codes;
}

LAMINA_BODY std::vector<TokenId> CodecPipeline::finish(Index codebooks) {
  detail::check_codebooks(codebooks, format_.codebooks);
  std::vector<TokenId> codes = codec_->finish(codebooks);
  codec_->reset_encoder();
  detail::check_chosen(codes);
  return codes;
}

LAMINA_BODY std::vector<float> CodecPipeline::push_codes(std::span<const TokenId> codes, Index codebooks) {
  detail::check_frames(codes, codebooks, format_.codebooks, format_.codebook_size);
  std::vector<float> samples = codec_->decode(codes, codebooks);
  detail::check_result(samples);
  return samples;
}

LAMINA_BODY void CodecPipeline::reset() {
  codec_->reset_encoder();
  codec_->reset_decoder();
}

}  // namespace lamina
