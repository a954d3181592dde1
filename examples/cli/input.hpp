#pragma once

// What the program reads besides models and audio.
#include <cstddef>
#include <deque>
#include <optional>
#include <string>

namespace lamina::cli {

inline constexpr std::size_t kMostInputBytes = std::size_t{1} << 30;
inline constexpr std::size_t kMostLineBytes = std::size_t{1} << 24;

/// A terminal that edits lines itself drops what is typed past this many bytes, and says nothing.
inline constexpr std::size_t kMostTerminalBytes = 4095;
inline constexpr const char* kTerminalCutsLines = "the terminal cuts a line at 4095 bytes; pipe the text in";

/// All the bytes of a file or a pipe, or for "-" of standard input.
std::string read_input(const std::string& name);

/// A path for an input's name.
std::string input_path(const std::string& name);

/// What messages call an input.
std::string input_name(const std::string& name);

/// Whether an input is a pipe or a device, which gives its data as it comes and may never end.
bool is_live(const std::string& name);

/// Standard input as lines of decoded_text(), each as soon as it is whole.
class InputLines {
 public:
  /// Without its line end; nothing at the end of the input.
  std::optional<std::string> next();

 private:
  std::deque<std::string> decoded_;
  std::size_t lines_read_ = 0;
};

/// Gives a notice, and returns true, if standard input holds text that `flag` takes the place of. It neither waits nor
/// takes anything: a script's loop may be reading the same pipe.
bool tell_of_unread_input(const char* flag);

/// A UsageError if binary data would come from a terminal.
void refuse_terminal_input();

}  // namespace lamina::cli
