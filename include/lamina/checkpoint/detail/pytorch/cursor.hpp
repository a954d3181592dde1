#pragma once

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <string>
#include <string_view>

#include <lamina/core/error.hpp>

// The functions of this folder are marked cold, so that compilers spend little time on them. They read only headers.
namespace lamina::detail::pytorch {

/// A name from the file, as it can stand in an error.
[[gnu::cold]] inline std::string shown(std::string_view name) {
  std::string text;
  for (const char byte : name.substr(0, 200)) text += byte >= ' ' && byte <= '~' ? byte : '?';
  return text;
}

/// Takes bytes from the front of part of a file, and throws if there are too few.
struct Cursor {
  const std::filesystem::path& origin;
  std::string_view rest;

  [[gnu::cold, gnu::noinline]] std::string_view take(std::uint64_t count) {
    if (count > rest.size()) throw FileError(origin, ": the data ends too soon; was the download cut off?");
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  /// An unsigned little-endian number of up to 8 bytes.
  [[gnu::cold, gnu::noinline]] std::uint64_t number(std::size_t bytes) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(bytes).data(), bytes);
    return value;
  }

  /// A cursor `offset` bytes further on.
  Cursor at(std::uint64_t offset) const {
    Cursor further = *this;
    further.take(offset);
    return further;
  }
};

}  // namespace lamina::detail::pytorch
