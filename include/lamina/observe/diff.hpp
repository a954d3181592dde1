#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/observe/trace.hpp>

namespace lamina {

/// How one tensor differs between two files.
struct TensorDifference {
  std::string name;
  bool comparable = true;  ///< False if the shapes differ, beyond dimensions of 1, or one is floats and one is not.
  double largest = 0.0;    ///< The largest absolute difference; infinite where only one value is finite.
  double scale = 0.0;      ///< The largest finite magnitude in the first file.
  bool integers = false;

  /// Integers must be equal. Floats may differ by `tolerance`, times the scale if that is above 1.
  bool departs(double tolerance) const {
    return !comparable || largest > (integers ? 0.0 : tolerance * std::max(1.0, scale));
  }
};

/// The file with every `from` in its names replaced, and a trace's order kept. It throws if no name has that text, or
/// if two become the same.
TensorFile with_renamed(const TensorFile& file, std::string_view from, std::string_view to);

/// The tensors that both files have: in running order if either is a trace, and else by name.
std::vector<TensorDifference> compare(const TensorFile& first, const TensorFile& second);

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/observe/diff.ipp>
#endif
