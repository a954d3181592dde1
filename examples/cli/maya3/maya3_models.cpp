#include <lamina/pipelines/tools/speak.hpp>

#include "backend.hpp"

namespace lamina::cli {
namespace {

const bool kSpeakAdded = add_families(kBackend, tools::speak_families<B>);

}  // namespace
}  // namespace lamina::cli
