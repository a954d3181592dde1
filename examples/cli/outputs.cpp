#include <algorithm>
#include <array>
#include <optional>

#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include <lamina/checkpoint/safetensors.hpp>

#ifdef LAMINA_WITH_AUDIO
#include "audio_ends.hpp"
#endif
#include "command.hpp"
#include "input.hpp"
#include "outputs.hpp"

namespace lamina::cli {
namespace {

namespace fs = std::filesystem;

bool has_audio_name(const fs::path& path) {
  constexpr std::array extensions{".wav",  ".flac", ".mp3", ".m4a",  ".mp4",  ".aac", ".ogg", ".oga", ".opus",
                                  ".webm", ".mka",  ".aif", ".aiff", ".aifc", ".caf", ".au",  ".w64", ".wma",
                                  ".amr",  ".pcm",  ".m4b", ".wave", ".wv",   ".ac3", ".3gp"};
  return std::ranges::any_of(extensions,
                             [&](const char* known) { return ::strcasecmp(path.extension().c_str(), known) == 0; });
}

/// With links followed, a last one that leads to nothing too.
fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  const fs::path real = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  const fs::path beyond = fs::read_symlink(real, ignored);
  return beyond.empty() ? real : real_path(real.parent_path() / beyond);
}

fs::path folder_of(const fs::path& file) { return real_path(file.has_parent_path() ? file.parent_path() : "."); }

/// Unlike std::filesystem::equivalent, it also compares pipes and devices.
bool is_same_file(const fs::path& first, const fs::path& second) {
  struct stat one{};
  struct stat other{};
  return ::stat(first.c_str(), &one) == 0 && ::stat(second.c_str(), &other) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

std::optional<TensorFile> tensors_in(const fs::path& file) {
  try {
    return read_safetensors(file);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Whether a file in a model's folder is of a kind that the program writes. The keys of weights have dots; among the
/// program's, only a trace's do.
bool is_earlier_output(const fs::path& file) {
  std::error_code ignored;
  if (has_audio_name(file) || !fs::is_regular_file(file, ignored) || fs::is_empty(file, ignored)) return true;
  std::optional<TensorFile> held = tensors_in(file);
  const auto dotted = [](const auto& named) { return named.first.find('.') != std::string::npos; };
  return held && (held->metadata["lamina_format"] == "trace" || std::ranges::none_of(held->tensors, dotted));
}

/// Even a new file of such a name would be loaded, in place of the weights or beside them.
bool has_name_of_model_file(const fs::path& file) {
  const std::string name = file.filename().string();
  constexpr std::array endings{".json", ".jinja", ".model", "merges.txt", "vocab.txt", "pytorch_model.bin"};
  return name == "model.safetensors" || name == "adapter_model.safetensors" ||
         std::ranges::any_of(endings, [&](const char* ending) { return name.ends_with(ending); });
}

bool belongs_to_model(const fs::path& output, const fs::path& folder) {
  const auto lies_within = [root = real_path(folder)](const fs::path& file) {
    return std::ranges::mismatch(root, file).in1 == root.end();
  };
  const fs::path target = real_path(output);
  for (const fs::path& file : {folder_of(output) / output.filename(), target}) {
    if (lies_within(file) && (has_name_of_model_file(file) || !is_earlier_output(target))) return true;
  }
  std::error_code ignored;
  if (!fs::is_regular_file(output, ignored)) return false;
  // The files of a cached model are links to elsewhere.
  return std::ranges::any_of(fs::directory_iterator(folder, ignored), [&](const fs::directory_entry& entry) {
    return is_same_file(entry.path(), output) && !is_earlier_output(entry.path());
  });
}

bool holds_audio([[maybe_unused]] const fs::path& file) {
#ifdef LAMINA_WITH_AUDIO
  std::error_code ignored;
  return fs::is_regular_file(file, ignored) && !tensors_in(file) && is_recording(file);
#else
  return false;
#endif
}

bool is_terminal(const fs::path& output) {
  std::error_code ignored;
  if (!fs::is_character_file(output, ignored)) return false;
  const int descriptor = ::open(output.c_str(), O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
  const bool found = ::isatty(descriptor) != 0;
  if (descriptor >= 0) ::close(descriptor);
  return found;
}

std::string called(const std::string& name) { return name == "-" ? "standard output" : name; }

}  // namespace

fs::path output_path(const std::string& name) { return name == "-" ? "/dev/stdout" : name; }

bool is_standard_output(const std::string& name) {
  return name == "-" || (name != "/dev/null" && is_same_file(name, "/dev/stdout"));
}

void OutputNames::add(const std::string& name, Content content) {
  if (name.empty()) return;
  const fs::path path = output_path(name);
  if (is_standard_output(name) ? ::isatty(STDOUT_FILENO) != 0 : is_terminal(path))
    throw UsageError(called(name) + " is to carry binary data, and it is a terminal");
  if (name != "-" && is_same_file(path, "/dev/stderr") && !is_same_file(path, "/dev/null"))
    throw UsageError(name + " is also standard error, so messages would end up inside it");
  if (content == Content::tensors && name != "-" &&
      (has_audio_name(path) || has_audio_name(real_path(path)) || holds_audio(path)))
    throw UsageError(name + " names an audio file, and this output is tensors; end its name in .safetensors");
  for (const std::string& other : names_) {
    const bool same = is_same_file(path, output_path(other)) ||
                      (!real_path(path).empty() && real_path(path) == real_path(output_path(other)));
    if (same && !is_same_file(path, "/dev/null"))
      throw UsageError(called(name) + " is named twice, so writing it would lose one of the two");
  }
  names_.push_back(name);
}

void OutputNames::spare_input(const std::string& name) const {
  const fs::path input = input_path(name);
  std::error_code ignored;
  if (!fs::is_regular_file(input, ignored)) return;  // A socket or a device may well be both ends.
  for (const std::string& output : names_) {
    if (is_same_file(input, output_path(output)))
      throw UsageError(called(output) +
                       " is named twice, as an input and as an output, so writing it would lose the input");
  }
}

void OutputNames::spare_model(const fs::path& folder) const {
  if (folder.empty()) return;
  for (const std::string& output : names_) {
    if (belongs_to_model(output_path(output), folder))
      throw UsageError(called(output) + " is a file of the model in " + folder.string() + "; write somewhere else");
  }
}

}  // namespace lamina::cli
