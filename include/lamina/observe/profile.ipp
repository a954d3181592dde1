#pragma once

#include <string>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/observe/profile.hpp>

namespace lamina::detail {

LAMINA_BODY std::string profile_key(std::string_view layer) {
  std::string pattern = concat('.', layer, '.');
  for (std::size_t at = 0; at + 1 < pattern.size(); at = pattern.find('.', at + 1)) {
    const std::size_t end = pattern.find_first_not_of("0123456789", at + 1);
    if (end == at + 1 || pattern[end] != '.') continue;
    pattern.replace(at + 1, end - at - 1, 1, '*');
    break;
  }
  return pattern.substr(1, pattern.size() - 2);
}

}  // namespace lamina::detail
