#pragma once

#include <functional>
#include <string_view>

#include <lamina/core/error.hpp>

namespace lamina {

/// Is told, in one line, of something that deserves a word but is no error. It runs on the thread that started the job.
using NoticeCallback = std::function<void(std::string_view)>;

namespace detail {

/// Joins `parts` into a notice, if anyone listens.
void tell(const NoticeCallback& notice, const auto&... parts) {
  if (notice) notice(printable(concat(parts...)));
}

}  // namespace detail
}  // namespace lamina
