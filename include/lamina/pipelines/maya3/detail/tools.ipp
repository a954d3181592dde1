#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include <lamina/bench/cost.hpp>
#include <lamina/checkpoint/save.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/detail/text_presets.hpp>
#include <lamina/pipelines/maya3/detail/tools.hpp>

namespace lamina::detail::tts {

LAMINA_BODY Maya3Inputs::Maya3Inputs(const Maya3Config& config, const ForwardRequest& request,
                                     const PipelineOptions& options)
    : prompt(request.ids("prompt_ids", 1)) {
  const auto frames_named = [&](const char* name) {
    const Shape shape = request.shape(name, 2);
    if (shape[1] == config.codebooks) return request.ids(name, 2);
    throw InputError(request.inputs_path, ": ", name, " is ", describe(shape), "; expected [frames, ", config.codebooks,
                     "]");
  };
  if (request.has("codes")) codes = frames_named("codes");
  if (request.has("speaker")) {
    conditioning.speaker = request.floats("speaker", 1);
    if (conditioning.speaker.empty()) throw InputError(request.inputs_path, ": speaker is empty");
  }
  if (request.has("ref_ids") || request.has("ref_codes")) {
    conditioning.reference_ids = request.ids("ref_ids", 1);
    conditioning.reference_codes = frames_named("ref_codes");
  }
  positions = conditioning.rows(config) + std::ssize(prompt) +
              std::max(std::ssize(codes) / config.codebooks, request.greedy - 1);
  const Index capacity = options.capacity_for(config.backbone.max_positions);
  if (positions > capacity) {
    throw CapacityError("the context is full: the inputs need ", positions, " positions, and the capacity is ",
                        capacity);
  }
}

LAMINA_BODY std::vector<TokenId> greedy_frames(FrameSteps& stream, std::span<const TokenId> prompt, Index count) {
  std::vector<TokenId> codes;
  stream.start(prompt);
  for (Index frame = 0; frame < count; ++frame) {
    if (frame > 0) stream.advance();
    const std::span<const float> logits = stream.logits();
    const auto best = std::max_element(logits.begin(), logits.end() - 1) - logits.begin();
    const std::span<const TokenId> chosen = stream.complete(static_cast<TokenId>(best));
    codes.insert(codes.end(), chosen.begin(), chosen.end());
  }
  return codes;
}

LAMINA_BODY void add_release_files(const LoadOptions& /*options*/, const std::filesystem::path& folder,
                                   const std::filesystem::path& draft) {
  namespace fs = std::filesystem;
  const fs::path backbone = Maya3Config::read(folder).backbone_folder;
  if (!fs::equivalent(folder / backbone, folder)) copy_side_files(folder / backbone, draft / backbone);
  if (is_present(folder / "voices")) fs::copy(folder / "voices", draft / "voices", fs::copy_options::recursive);
}

/// The weights that Maya3 reads for a frame, without the codec's. A group counts once for each of its levels.
inline double bytes_per_frame(const Maya3Config& config, const BindReport& keys, WeightFormat format, Index codebooks) {
  const auto under = [&](const std::string& prefix, WeightFormat held) {
    double bytes = 0.0;
    for (const auto& binding : keys.bound) {
      if (binding.key.starts_with(prefix)) bytes += bench::cost_of(binding, held).bytes;
    }
    return bytes;
  };
  double bytes = under("backbone.lm.model.layers.", format) + under("backbone.cb0_head.", format);
  if (codebooks > 1) bytes += under("depth.in_proj.", WeightFormat::stored);
  Index head = 0;
  for (std::size_t group = 0; group < config.depth.group_sizes.size(); ++group) {
    for (const Index end = std::min(head + config.depth.group_sizes[group], codebooks - 1); head < end; ++head) {
      bytes += under(concat("depth.groups.", group, '.'), format) + under(concat("depth.heads.", head, '.'), format) +
               under("depth.code_up.", WeightFormat::stored);
    }
  }
  return bytes;
}

LAMINA_BODY FrameWork::FrameWork(const BenchRequest& request)
    : config(request.preset.empty() ? Maya3Config::read(request.folder)
                                    : Maya3Config::from({}, ConfigFile::parse(kQwen3Preset))),
      codec(MimiConfig::from({})),
      frames(request.new_tokens.value_or(16)),
      repeats(request.repeats) {
  if (!request.preset.empty()) config.backbone.vocab_size = 194548;
  codec.quantizer.all.codebooks = config.codebooks;
  codec.quantizer.all.entries = config.codebook_size;
  prompt = random_ids(request.prompt_tokens.value_or(32), config.backbone.vocab_size);
  const maya3::SpeechOptions usual;
  stream = {std::ssize(prompt) + frames,
            request.codebooks.value_or(config.codebooks),
            {usual.depth_temperature, usual.depth_top_k}};
  check_codebooks(stream.codebooks, config.codebooks);
}

LAMINA_BODY void FrameWork::run(BenchRecord& record, const Device& device, const BindReport& keys,
                                WeightFormat format) const {
  FirstLevel first({});
  Random random(1);
  std::span<const TokenId> codes;
  const auto weigh = [&] { first.set(device.stream.logits(), {}, 0.0); };
  const auto depth = [&] { codes = device.stream.complete(first.draw(random.uniform())); };
  const auto decode = [&] { device.decode(codes); };
  const auto backbone = [&] { device.stream.advance(), weigh(); };
  // As speak runs a frame, with no wait of its own between the parts.
  const auto whole_frame = [&] { depth(), decode(), backbone(); };
  const auto in_parts = [&] {
    device.reset_codec();
    device.time("prompt", [&] { device.stream.start(prompt); });
    weigh();
    for (Index frame = 0; frame < frames; ++frame) {
      device.time("depth", depth);
      device.time("codec", decode);
      device.time("backbone", backbone);
    }
  };
  const auto begin = [&](std::span<const TokenId> ids) {
    device.reset_codec();
    device.stream.start(ids);
    weigh();
  };
  begin(std::span(prompt).first(1));
  whole_frame();  // Brings mapped weights into memory.
  for (Index repeat = 0; repeat < repeats; ++repeat) {
    in_parts();
    begin(prompt);
    for (Index frame = 0; frame < frames; ++frame) device.time("whole_frame", whole_frame);
  }
  record.profile(in_parts);

  const double model_s = record.median("backbone") + record.median("depth");
  const double frame_s = model_s + record.median("codec");
  const double bytes = bytes_per_frame(config, keys, format, stream.codebooks);
  record.add("codebooks", static_cast<double>(stream.codebooks));
  for (const char* part : {"backbone", "depth", "codec"})
    record.add(concat(part, "_ms_per_frame"), 1e3 * record.median(part));
  record.add("ms_per_frame", 1e3 * frame_s);
  record.add("whole_frame_ms", 1e3 * record.median("whole_frame"));
  record.add("real_time_factor", frame_s / kFrameSeconds);
  record.add("first_audio_ms", 1e3 * (record.median("prompt") + record.median("depth") + record.median("codec")));
  record.add_load_and_peak();
  record.add("weight_bytes_per_frame", std::round(bytes));
  record.add_bandwidth(device.measure_limits(), "frame", bytes / model_s);
}

}  // namespace lamina::detail::tts
