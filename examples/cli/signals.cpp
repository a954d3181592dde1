#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <string_view>

#include <fcntl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "signals.hpp"

namespace lamina::cli {
namespace {

std::atomic<int> received;
std::atomic<std::int64_t> first_request_ms;
std::atomic<bool> hangs_up;
struct stat live_file;

// A chat changes the terminal's modes, and a handler that ends the program runs no destructor.
termios first_modes;
bool has_terminal = false;

void restore_terminal() {
  if (has_terminal && ::tcgetpgrp(STDIN_FILENO) == ::getpgrp()) ::tcsetattr(STDIN_FILENO, TCSANOW, &first_modes);
}

[[noreturn]] void die_of(int number) {
  restore_terminal();
  std::signal(number, SIG_DFL);
  sigset_t blocked;
  ::sigemptyset(&blocked);
  ::sigaddset(&blocked, number);
  ::pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
  std::raise(number);
  std::_Exit(128 + number);
}

void report_lost_file(int number, siginfo_t* fault, void* /*context*/) {
  if (fault->si_code != BUS_ADRERR) die_of(number);
  static std::atomic_flag reported;
  while (reported.test_and_set()) ::pause();  // Every thread may reach the missing page.
  constexpr std::string_view message =
      "lamina: a file of the model or of tensors got shorter or became unreadable while it was in use;"
      " replace such a file by renaming a new one over it, not by writing into it\n";
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, message.data(), message.size());
  restore_terminal();
  std::_Exit(1);
}

/// Puts a pipe with no writer in the place of each descriptor on the live input, which also ends a read that is
/// waiting. The samples that were recorded but not yet read move to it.
void end_live_input() {
  constexpr int most_descriptors = 256;
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) return;
  for (int descriptor = 0; descriptor < most_descriptors; ++descriptor) {
    struct stat open{};
    if (descriptor == STDOUT_FILENO || descriptor == STDERR_FILENO || ::fstat(descriptor, &open) != 0) continue;
    if (open.st_dev != live_file.st_dev || open.st_ino != live_file.st_ino) continue;
#ifdef __linux__
    if (S_ISFIFO(open.st_mode)) ::splice(descriptor, nullptr, ends[1], nullptr, 1 << 20, SPLICE_F_NONBLOCK);
#endif
    ::dup2(ends[0], descriptor);
  }
  for (const int end : ends) ::close(end);
}

/// A shell gives a job that goes on the modes of its own prompt, in which the terminal cuts long lines.
void suspend(int /*number*/) {
  const int interrupted_errno = errno;
  termios modes{};
  const bool known = ::tcgetattr(STDIN_FILENO, &modes) == 0;
  restore_terminal();
  std::raise(SIGSTOP);
  if (known) ::tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  errno = interrupted_errno;
}

void take_request(int number) {
  const int interrupted_errno = errno;
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  // `timeout` sends its signal to the program and again to its group, which is one request.
  if (std::int64_t first = 0; !first_request_ms.compare_exchange_strong(first, milliseconds)) {
    if (milliseconds - first > 250) die_of(number);
  } else {
    received = number;
    if (hangs_up) end_live_input();
  }
  errno = interrupted_errno;
}

/// A signal that the parent ignores, as a shell does with SIGINT for a job in the background, is taken all the same.
void route(int number, void (*handler)(int), int flags = 0) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = flags;
  ::sigaction(number, &action, nullptr);
}

}  // namespace

void handle_file_signals() {
  // A closed pipe or a size limit then fails the write, which gets a message and cleans up.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  struct sigaction action{};
  action.sa_sigaction = report_lost_file;
  action.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &action, nullptr);
}

void guard_terminal_modes() {
  has_terminal = ::tcgetattr(STDIN_FILENO, &first_modes) == 0;
  route(SIGTSTP, suspend, SA_RESTART);
  for (const int number : {SIGHUP, SIGQUIT}) route(number, die_of);
}

StopRequest::StopRequest(On job, const std::filesystem::path& live_input)
    : live_(::stat(live_input.c_str(), &live_file) == 0) {
  received = 0;
  first_request_ms = 0;
  hangs_up = live_;
  const int flags = job == On::typing ? 0 : SA_RESTART;
  route(SIGINT, take_request, flags);
  route(SIGTERM, job == On::recording ? take_request : die_of, flags);
}

StopRequest::~StopRequest() {
  if (made()) return;  // The repeat of this request may be on its way.
  for (const int number : {SIGINT, SIGTERM}) route(number, die_of);
}

bool StopRequest::made() { return received != 0; }

void StopRequest::end_program() { die_of(received); }

}  // namespace lamina::cli
