#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <vector>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/output_file.hpp>
#include <lamina/pipelines/mimi/codes_file.hpp>
#include <lamina/pipelines/mimi/detail/transposed_codes.hpp>

namespace lamina {
namespace detail {

inline StoredTensor stored_codes(const TensorFile& file, const MimiConfig& config,
                                 const std::filesystem::path& origin) {
  if (!file.tensors.contains("codes")) throw FileError(origin, ": there is no tensor \"codes\"");
  const StoredTensor& tensor = file.tensors.at("codes");
  Shape shape = tensor.shape();
  if (shape.size() == 3 && shape[0] == 1) shape.erase(shape.begin());
  const bool integers = tensor.dtype() == DType::i32 || tensor.dtype() == DType::i64;
  if (!integers || shape.size() != 2 || tensor.size() == 0 || shape[0] > config.codebooks()) {
    throw FileError(origin, ": codes is ", name_of(tensor.dtype()), " ", describe(tensor.shape()),
                    "; expected I32 or I64 [codebooks, frames], with 1 to ", config.codebooks(),
                    " codebooks and a frame at least");
  }
  return tensor.reshaped(shape);
}

inline Index stored_sample_count(const TensorFile& file, Index frames, Index frame_size,
                                 const std::filesystem::path& origin) {
  if (!file.metadata.contains("samples")) return frames * frame_size;
  const std::string& text = file.metadata.at("samples");
  Index count = 0;
  const bool whole = std::from_chars(text.data(), text.data() + text.size(), count).ptr == text.data() + text.size();
  if (!whole || count <= (frames - 1) * frame_size || count > frames * frame_size) {
    throw FileError(origin, ": samples is ", text.substr(0, 40), ", which does not end in the last of ", frames,
                    " frames");
  }
  return count;
}

}  // namespace detail

LAMINA_BODY MimiCodes MimiCodes::leading(Index count) const {
  detail::check_codebooks(count, codebooks);
  MimiCodes fewer{count, samples};
  for (Index frame = 0; frame < frames(); ++frame) {
    fewer.codes.insert(fewer.codes.end(), codes.begin() + frame * codebooks, codes.begin() + frame * codebooks + count);
  }
  return fewer;
}

LAMINA_BODY TensorFile MimiCodes::file(const MimiConfig& config) const {
  detail::check_multiple("the number of codes", std::ssize(codes), codebooks);
  return {{{"codes", StoredTensor({codebooks, frames()}, detail::transposed_codes(codes, codebooks))}},
          {{"lamina_format", std::string(kFormat)},
           {"lamina_format_version", std::string(kFormatVersion)},
           {"sample_rate", detail::concat(config.sample_rate)},
           {"frame_size", detail::concat(config.frame_size())},
           {"codebook_size", detail::concat(config.codebook_size())},
           {"samples", detail::concat(samples)}}};
}

LAMINA_BODY MimiCodes MimiCodes::from(const TensorFile& file, const MimiConfig& config,
                                      const std::filesystem::path& origin) {
  const auto expect = [&](const char* field, const std::string& wanted, const char* reason) {
    const auto found = file.metadata.find(field);
    if (found == file.metadata.end() || found->second == wanted) return;
    throw FileError(origin, ": ", field, " is ", found->second.substr(0, 40), ", not ", wanted, "; ", reason);
  };
  expect("lamina_format", std::string(kFormat), "this is not a file of codes");
  expect("lamina_format_version", std::string(kFormatVersion), "it needs a newer lamina");
  expect("sample_rate", detail::concat(config.sample_rate), "the codes are another codec's");
  expect("frame_size", detail::concat(config.frame_size()), "the codes are another codec's");
  expect("codebook_size", detail::concat(config.codebook_size()), "the codes are another codec's");
  const StoredTensor tensor = detail::stored_codes(file, config, origin);
  const Index frames = tensor.shape()[1];
  const std::vector<std::int64_t> values = tensor.integers();
  for (Index at = 0; at < tensor.size(); ++at) {
    if (values[at] >= 0 && values[at] < config.codebook_size()) continue;
    throw FileError(origin, ": code ", values[at], " of frame ", at % frames, " in codebook ", at / frames,
                    " is out of range; expected 0 to ", config.codebook_size() - 1);
  }
  return {tensor.shape()[0], detail::stored_sample_count(file, frames, config.frame_size(), origin),
          detail::transposed_codes(values, frames)};
}

LAMINA_BODY MimiCodesWriter::MimiCodesWriter(const std::filesystem::path& path)
    : file_(std::make_unique<detail::OutputFile>(path)) {}

LAMINA_BODY MimiCodesWriter::MimiCodesWriter(int descriptor, const std::string& name)
    : file_(std::make_unique<detail::OutputFile>(descriptor, name)) {}

LAMINA_BODY MimiCodesWriter::MimiCodesWriter(MimiCodesWriter&&) noexcept = default;
LAMINA_BODY MimiCodesWriter& MimiCodesWriter::operator=(MimiCodesWriter&&) noexcept = default;
LAMINA_BODY MimiCodesWriter::~MimiCodesWriter() = default;

LAMINA_BODY void MimiCodesWriter::write(const MimiCodes& clip, const MimiConfig& config) {
  if (!file_) throw InputError("the file of codes has been written already");
  const TensorFile content = clip.file(config);
  const std::unique_ptr<detail::OutputFile> file = std::move(file_);
  detail::write_safetensors(*file, content);
  file->commit();
}

}  // namespace lamina
