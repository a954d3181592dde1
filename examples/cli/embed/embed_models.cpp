#include <lamina/pipelines/tools/embed.hpp>

#include "backend.hpp"

namespace lamina::cli {
namespace {

const bool kEmbedAdded = add_families(kBackend, tools::embed_families<B>);

}  // namespace
}  // namespace lamina::cli
