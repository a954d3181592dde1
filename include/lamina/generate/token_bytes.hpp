#pragma once

#include <memory>
#include <string>
#include <vector>

namespace lamina {
namespace detail::json {
class TokenIndex;
}

/// What each token adds to a text, indexed for a JsonMatcher. Make it once for a vocabulary. Immutable: copies share
/// the index, and threads can share one.
class TokenBytes {
 public:
  /// A token with no bytes is never allowed.
  explicit TokenBytes(std::vector<std::string> bytes_by_id);

 private:
  friend class JsonMatcher;

  std::shared_ptr<const detail::json::TokenIndex> index_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/generate/token_bytes.ipp>
#endif
