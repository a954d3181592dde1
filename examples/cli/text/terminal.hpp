#pragma once

#include <memory>
#include <optional>
#include <string>

namespace lamina::cli {

/// Asks a person for lines, with editing and history if the program was built with libedit.
class Terminal {
 public:
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  /// Without its line end; nothing after Ctrl-D. Ctrl-C drops the line, and again on an empty one ends the program.
  std::optional<std::string> ask();

 private:
  class Editor;

  std::unique_ptr<Editor> editor_;
};

}  // namespace lamina::cli
