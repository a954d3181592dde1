// The table's comparisons with Reference are empty here; its checks against formulas and known answers are not.
#include <lamina/backends/reference.hpp>

namespace lamina::test {
using Tested = Reference;
}

#include "table.hpp"
