#pragma once

#include <lamina/core/notice.hpp>

namespace lamina {

/// How to treat input that is readable but not quite right.
struct AudioOptions {
  /// Reads a short input as far as it goes, with a notice: a file that lacks less than a tenth of its stated length
  /// and five seconds at most, a file that states no length, or a pipe that ends anywhere.
  bool allow_short = false;
  NoticeCallback notice;  ///< Each notice starts with the input's name.
};

}  // namespace lamina
