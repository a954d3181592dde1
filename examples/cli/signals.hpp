#pragma once

#include <filesystem>

namespace lamina::cli {

/// Makes errors of the signals that files and pipes can raise.
void handle_file_signals();

/// For a program that changes its terminal's modes: a signal that ends or suspends it puts the first ones back.
void guard_terminal_modes();

/// While it lives, a first signal asks the job to stop and keep what it has. A second ends the program.
class StopRequest {
 public:
  enum class On {
    typing,     ///< SIGINT, which also fails the read from the terminal.
    answer,     ///< SIGINT.
    recording,  ///< SIGINT or SIGTERM.
  };

  /// The request also ends the pipe or device `live_input`, after what that already holds.
  explicit StopRequest(On job, const std::filesystem::path& live_input = {});
  StopRequest(const StopRequest&) = delete;
  StopRequest& operator=(const StopRequest&) = delete;
  ~StopRequest();

  /// Whether the job should stop now. One with a live input reads on to its end.
  bool stops_job() const { return made() && !live_; }

  /// Whether a signal has come.
  static bool made();

  /// Ends the program as the signal would have, so that a script does not take part of a result for the whole.
  [[noreturn]] static void end_program();

 private:
  bool live_;
};

}  // namespace lamina::cli
