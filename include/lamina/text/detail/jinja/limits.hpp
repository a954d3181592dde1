#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/core/error.hpp>

// A template comes with a download, so nothing that it does is unbounded. docs/chat.md lists these limits.
namespace lamina::text::detail::jinja {

inline constexpr std::size_t kMaxSourceBytes = std::size_t{1} << 20;
inline constexpr std::size_t kMaxTextBytes = std::size_t{32} << 20;
inline constexpr std::size_t kMaxHeldBytes = std::size_t{512} << 20;
inline constexpr std::uint64_t kMaxSteps = 50'000'000;
/// Of brackets and blocks in the source, and of lists and dicts in a value.
inline constexpr int kMaxNesting = 100;
/// Of the syntax tree, where each operator of a chain is a level, and of evaluation, where macros add theirs.
inline constexpr int kMaxDepth = 800;

/// What would be an exception in Python. Template adds the file and the line.
class Fault : public Error {
 public:
  using Error::Error;
};

/// The template asks for something that this engine lacks, whatever the conversation.
class Unsupported : public Fault {
 public:
  using Fault::Fault;
};

/// Counts one level of a recursion while it lives.
class Level {
 public:
  Level(int& depth, int most) : depth_(depth) {
    if (depth == most) throw Fault("nested deeper than the limit of ", most, " levels");
    ++depth;
  }
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;
  ~Level() { --depth_; }

 private:
  int& depth_;
};

}  // namespace lamina::text::detail::jinja
