#include <lamina/pipelines/tools/listen.hpp>

#include "backend.hpp"

namespace lamina::cli {
namespace {

const bool kListenAdded = add_families(kBackend, tools::listen_families<B>);

}  // namespace
}  // namespace lamina::cli
