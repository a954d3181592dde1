#pragma once

namespace lamina::cli {

/// Makes errors of the signals that files and pipes can raise.
void handle_file_signals();

/// While it lives, a first signal asks the job to stop and keep what it has. A second ends the program.
class StopRequest {
 public:
  /// The job.
  enum class On {
    typing,      ///< SIGINT, which also fails the read from the terminal.
    answer,      ///< SIGINT.
    recording,   ///< SIGINT or SIGTERM.
    live_input,  ///< The same, which also ends standard input after what it already holds.
  };

  explicit StopRequest(On on);
  StopRequest(const StopRequest&) = delete;
  StopRequest& operator=(const StopRequest&) = delete;
  ~StopRequest();

  /// Whether the job should stop now. One on standard input reads on to its end.
  bool stops_job() const;

  /// Whether a signal has come.
  static bool made();

  /// Ends the program as the signal would have, so that a script does not take part of a result for the whole.
  [[noreturn]] static void end_program();

 private:
  On on_;
};

}  // namespace lamina::cli
