#pragma once

#include <cstddef>
#include <string_view>

#include <lamina/core/detail/strings.hpp>
#include <lamina/core/detail/utf8.hpp>
#include <lamina/core/error.hpp>

namespace lamina::text::detail {

// This namespace hides lamina::detail, whose helpers for strings and files the whole component uses.
using namespace lamina::detail;

/// The bytes from `begin` up to `end`.
struct Range {
  std::size_t begin, end;

  std::string_view of(std::string_view text) const { return text.substr(begin, end - begin); }
};

}  // namespace lamina::text::detail
