#pragma once

#include <lamina/core/types.hpp>

namespace lamina::detail::cpu {

/// Integer weights, in a layout that only the kernels of one instruction set know.
class Codes {
 public:
  virtual ~Codes() = default;
  virtual Index bytes() const = 0;
};

}  // namespace lamina::detail::cpu
