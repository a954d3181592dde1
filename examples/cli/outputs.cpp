#include <algorithm>
#include <array>
#include <string_view>

#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include <lamina/checkpoint/safetensors.hpp>

#include "command.hpp"
#include "outputs.hpp"

namespace lamina::cli {
namespace {

namespace fs = std::filesystem;

bool has_audio_name(const fs::path& path) {
  constexpr std::array extensions{".wav", ".flac", ".mp3",  ".m4a",  ".mp4", ".aac", ".ogg", ".oga", ".opus", ".webm",
                                  ".mka", ".aif",  ".aiff", ".aifc", ".caf", ".au",  ".w64", ".wma", ".amr",  ".pcm"};
  return std::ranges::any_of(extensions,
                             [&](const char* known) { return ::strcasecmp(path.extension().c_str(), known) == 0; });
}

/// With links followed as far as they exist.
fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

fs::path folder_of(const fs::path& file) { return real_path(file.has_parent_path() ? file.parent_path() : "."); }

/// Unlike std::filesystem::equivalent, it also compares pipes and devices.
bool is_same_file(const fs::path& first, const fs::path& second) {
  struct stat one{};
  struct stat other{};
  return ::stat(first.c_str(), &one) == 0 && ::stat(second.c_str(), &other) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

/// Whether a file in a model's folder is of a kind that the program writes. The keys of weights have dots; among the
/// program's, only a trace's do.
bool is_earlier_output(const fs::path& file) {
  std::error_code ignored;
  if (has_audio_name(file) || !fs::is_regular_file(file, ignored) || fs::is_empty(file, ignored)) return true;
  try {
    TensorFile held = read_safetensors(file);
    const auto dotted = [](const auto& named) { return named.first.find('.') != std::string::npos; };
    return held.metadata["lamina_format"] == "trace" || std::ranges::none_of(held.tensors, dotted);
  } catch (const Error&) {
    return false;
  }
}

/// Even a new file of such a name would be loaded in place of the weights, or as their adapter.
bool has_name_of_weights(const fs::path& file) {
  const std::string name = file.filename().string();
  return name == "model.safetensors" || name == "adapter_model.safetensors" || name.ends_with(".index.json") ||
         name.ends_with("config.json");
}

bool belongs_to_model(const fs::path& output, const fs::path& folder) {
  std::error_code error;
  if (has_name_of_weights(output) && is_same_file(folder_of(output), folder)) return true;
  // The files of a cached model are links to elsewhere.
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (is_same_file(entry.path(), output) && !is_earlier_output(entry.path())) return true;
  }
  const auto lies_within = [root = real_path(folder)](const fs::path& file) {
    return std::ranges::mismatch(root, file).in1 == root.end();
  };
  const fs::path named = folder_of(output) / output.filename();
  return (lies_within(named) || lies_within(real_path(output))) && !is_earlier_output(real_path(output));
}

std::string called(const std::string& name) { return name == "-" ? "standard output" : name; }

}  // namespace

fs::path output_path(const std::string& name) { return name == "-" ? "/dev/stdout" : name; }

bool is_standard_output(const std::string& name) {
  return name == "-" || (name != "/dev/null" && is_same_file(name, "/dev/stdout"));
}

void refuse_terminal(int descriptor) {
  if (::isatty(descriptor) == 0) return;
  throw UsageError(std::string(descriptor == STDIN_FILENO ? "standard input" : "standard output") +
                   " is to carry binary data through a pipe or a file, and it is a terminal");
}

void OutputNames::add(const std::string& name, Content content) {
  if (name.empty()) return;
  if (is_standard_output(name)) refuse_terminal(STDOUT_FILENO);
  const fs::path path = output_path(name);
  if (content == Content::tensors && name != "-" && (has_audio_name(path) || has_audio_name(real_path(path))))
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
  const fs::path input = name == "-" ? "/dev/stdin" : name;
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
