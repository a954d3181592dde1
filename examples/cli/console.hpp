#pragma once

// What the program writes for people: results, notices and progress.
#include <cstdio>
#include <exception>
#include <sstream>
#include <string>
#include <string_view>

#include <lamina/core/progress.hpp>

namespace lamina::cli {

/// Stands in for any standard stream that is closed, whose number the next file to be opened would otherwise take.
/// Reading or writing results still fails.
void reserve_standard_streams();

/// Writes at once, and throws if that fails. A terminal gets printable() text, and anything else the exact bytes.
void print_to(std::FILE* stream, std::string_view text);

/// The same to standard output.
void print(std::string_view text);

/// Writes a printable() line to standard error.
void note(std::string_view line);

/// The same after the program's name.
void show_notice(std::string_view line);

/// Draws on standard error once a job has taken a moment: a bar on a terminal, and else a line now and then.
ProgressCallback progress_bar(const std::string& verb);

/// An error's message, with the flag that would mend it if there is one.
std::string explain(const std::exception& error);

/// With `digits` decimals.
std::string fixed(double value, int digits);

/// Strings and whole numbers, joined. A path would get quotes, so pass its string().
std::string concat(const auto&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

}  // namespace lamina::cli
