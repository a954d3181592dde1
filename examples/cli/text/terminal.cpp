#include <array>
#include <cerrno>
#include <clocale>
#include <cstdio>
#include <cstring>
#include <string_view>
#include <utility>

#include <unistd.h>
#ifdef LAMINA_WITH_LIBEDIT
#include <histedit.h>
#endif

#include <lamina/core/error.hpp>

#include "console.hpp"
#include "input.hpp"
#include "signals.hpp"
#include "terminal.hpp"

namespace lamina::cli {

#ifdef LAMINA_WITH_LIBEDIT

class Terminal::Editor {
 public:
  Editor() {
    std::setlocale(LC_CTYPE, "C.UTF-8");  // In another locale libedit drops or recodes what is not ASCII.
    editor_.reset(el_init("lamina", stdin, screen_ ? screen_.get() : stderr, stderr));
    if (!editor_ || !history_) throw ResourceError("cannot start the line editor");
    HistEvent event;
    history(history_.get(), &event, H_SETSIZE, 1000);
    el_set(editor_.get(), EL_HIST, history, history_.get());
    el_set(editor_.get(), EL_EDITOR, "emacs");
    el_set(editor_.get(), EL_BIND, "^I", "ed-insert", nullptr);  // Or a paste would lose its tabs.
    el_set(editor_.get(), EL_PROMPT, +[](EditLine* /*editor*/) { return "> "; });
    el_set(editor_.get(), EL_BIND, "\\e[1;5D", "ed-prev-word", nullptr);
    el_set(editor_.get(), EL_BIND, "\\e[1;5C", "em-next-word", nullptr);
    el_source(editor_.get(), nullptr);
    // The terminal's own editing would cut what is pasted during an answer.
    if (edits()) el_set(editor_.get(), EL_SETTY, "-x", "-icanon", "-echo", nullptr);
  }

  /// It does not inside Emacs, or if `.editrc` says so.
  bool edits() const {
    int on = 0;
    return el_get(editor_.get(), EL_EDITMODE, &on) == 0 && on != 0;
  }

  bool holds_text() const { return el_line(editor_.get())->lastchar != el_line(editor_.get())->buffer; }

  /// A line with its end, or no text at the end of the input. Nothing means the failure in errno.
  std::optional<std::string> read() {
    el_resize(editor_.get());
    int count = 0;
    const char* line = el_gets(editor_.get(), &count);
    if (line == nullptr) return count < 0 ? std::nullopt : std::optional<std::string>("");
    HistEvent event;
    if (count > 1) history(history_.get(), &event, H_ENTER, line);
    return line;
  }

 private:
  struct Free {
    void operator()(std::FILE* file) const { std::fclose(file); }
    void operator()(History* lines) const { history_end(lines); }
    void operator()(EditLine* editor) const { el_end(editor); }
  };

  /// Standard output and standard error may each go to a file.
  static std::FILE* open_screen() {
    const char* name = ::ttyname(STDIN_FILENO);
    return name != nullptr ? std::fopen(name, "we") : nullptr;
  }

  std::unique_ptr<std::FILE, Free> screen_{open_screen()};
  std::unique_ptr<History, Free> history_{history_init()};
  std::unique_ptr<EditLine, Free> editor_;
};

#else

class Terminal::Editor {
 public:
  static bool edits() { return false; }
  static bool holds_text() { return false; }

  std::optional<std::string> read() {
    std::fputs("> ", stderr);
    const ssize_t count = ::read(STDIN_FILENO, line_.data(), line_.size());
    if (count < 0) return std::nullopt;
    return std::string(line_.data(), count);
  }

 private:
  std::array<char, kMostTerminalBytes + 1> line_{};
};

#endif

Terminal::Terminal() {
  guard_terminal_modes();
  editor_ = std::make_unique<Editor>();
}

Terminal::~Terminal() = default;

std::optional<std::string> Terminal::ask() {
  for (bool warned = false;;) {
    const StopRequest stop(StopRequest::On::typing);
    std::optional<std::string> line = editor_->read();
    if (!line && !StopRequest::made()) throw FileError("cannot read the terminal: ", std::strerror(errno));
    if (!line) {
      if (std::exchange(warned, true) && !editor_->holds_text()) StopRequest::end_program();
      note("\nlamina: Ctrl-D, or Ctrl-C again, ends the chat");
      continue;
    }
    if (line->empty()) return note(""), std::nullopt;
    if (line->ends_with('\n')) line->pop_back();
    if (!editor_->edits() && line->size() >= kMostTerminalBytes) throw InputError(kTerminalCutsLines);
    if (line->size() > kMostLineBytes)
      throw InputError("the line is longer than the limit of ", kMostLineBytes >> 20, " MiB");
    return line;
  }
}

}  // namespace lamina::cli
