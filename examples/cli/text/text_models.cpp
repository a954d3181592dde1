#include <lamina/pipelines/tools/text.hpp>

#include "backend.hpp"

namespace lamina::cli {
namespace {

const bool kTextAdded = add_families(kBackend, tools::text_families<B>);

}  // namespace
}  // namespace lamina::cli
