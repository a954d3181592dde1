#pragma once

#include <string>

namespace lamina {

/// Mono 16-bit little-endian samples with no header, on a descriptor that stays the caller's to close.
struct RawPcm {
  int descriptor = -1;             ///< Open for reading or for writing.
  std::string name = "raw audio";  ///< For error messages.
};

}  // namespace lamina
