#include <lamina/pipelines/tools/talk.hpp>

#include "backend.hpp"

namespace lamina::cli {
namespace {

const bool kTalkAdded = add_families(kBackend, tools::talk_families<B>);

}  // namespace
}  // namespace lamina::cli
