#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <lamina/core/error.hpp>
#include <lamina/hub/detail/libcrypto.hpp>

namespace lamina::hub::detail {

/// The SHA-256 of a stream.
class Sha256 {
 public:
  Sha256() { check(EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr)); }

  void update(std::string_view bytes) { check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size())); }

  /// The digest of what has been added so far, in lower-case hexadecimal.
  std::string hex() const {
    const Context ended = make_context();
    std::array<unsigned char, 32> digest{};
    check(EVP_MD_CTX_copy_ex(ended.get(), context_.get()));
    check(EVP_DigestFinal_ex(ended.get(), digest.data(), nullptr));
    constexpr std::string_view kDigits = "0123456789abcdef";
    std::string digits;
    for (const unsigned char byte : digest) digits += {kDigits[byte / 16], kDigits[byte % 16]};
    return digits;
  }

 private:
  using Context = std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)>;

  static void check(int succeeded) {
    if (succeeded != 1) throw ResourceError("libcrypto cannot compute SHA-256; check OpenSSL's configuration");
  }

  static Context make_context() {
    Context context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    if (!context) throw ResourceError("no memory to compute a checksum");
    return context;
  }

  Context context_ = make_context();
};

}  // namespace lamina::hub::detail
