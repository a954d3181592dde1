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

/// Puts a pipe with no writer in standard input's place, which also ends a read that is waiting. The samples that were
/// recorded but not yet read move to it.
void end_standard_input() {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) return;
#ifdef __linux__
  struct stat input{};
  if (::fstat(STDIN_FILENO, &input) == 0 && S_ISFIFO(input.st_mode))
    ::splice(STDIN_FILENO, nullptr, ends[1], nullptr, 1 << 20, SPLICE_F_NONBLOCK);
#endif
  ::dup2(ends[0], STDIN_FILENO);
  for (const int end : ends) ::close(end);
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
    if (hangs_up) end_standard_input();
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
  has_terminal = ::tcgetattr(STDIN_FILENO, &first_modes) == 0;
  struct sigaction action{};
  action.sa_sigaction = report_lost_file;
  action.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &action, nullptr);
}

StopRequest::StopRequest(On on) : on_(on) {
  received = 0;
  first_request_ms = 0;
  hangs_up = on == On::live_input;
  const int flags = on == On::typing ? 0 : SA_RESTART;
  route(SIGINT, take_request, flags);
  route(SIGTERM, on == On::typing || on == On::answer ? die_of : take_request, flags);
}

StopRequest::~StopRequest() {
  if (made()) return;  // The repeat of this request may be on its way.
  for (const int number : {SIGINT, SIGTERM}) route(number, die_of);
}

bool StopRequest::stops_job() const { return made() && on_ != On::live_input; }

bool StopRequest::made() { return received != 0; }

void StopRequest::end_program() { die_of(received); }

}  // namespace lamina::cli
