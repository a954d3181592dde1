#pragma once

#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/hub/detail/replies.hpp>

namespace lamina::test {

/// The input as a RateLimit header, and as the listing of a repository.
inline void fuzz_hub_replies(std::string_view input) {
  hub::detail::seconds_to_renewal(input);
  for (const std::string& name : hub::detail::names_in_listing(input).value_or(std::vector<std::string>())) {
    if (name.starts_with('/') || ('/' + name + '/').find("/../") != std::string::npos) std::abort();
  }
}

}  // namespace lamina::test
