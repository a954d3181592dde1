#pragma once

// The digest functions of libcrypto. libcurl's packages bring that library but not its headers, so where those are
// absent the functions are declared here. They pass only opaque pointers, and are the same since OpenSSL 1.1.

#if __has_include(<openssl/evp.h>) && !defined(LAMINA_NO_OPENSSL_HEADERS)
#include <openssl/evp.h>
#else
#include <cstddef>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
using EVP_MD = struct evp_md_st;
using EVP_MD_CTX = struct evp_md_ctx_st;
using ENGINE = struct engine_st;

const EVP_MD* EVP_sha256();
EVP_MD_CTX* EVP_MD_CTX_new();
void EVP_MD_CTX_free(EVP_MD_CTX* ctx);
int EVP_MD_CTX_copy_ex(EVP_MD_CTX* out, const EVP_MD_CTX* in);
int EVP_DigestInit_ex(EVP_MD_CTX* ctx, const EVP_MD* type, ENGINE* impl);
int EVP_DigestUpdate(EVP_MD_CTX* ctx, const void* d, std::size_t cnt);
int EVP_DigestFinal_ex(EVP_MD_CTX* ctx, unsigned char* md, unsigned int* s);
}
// NOLINTEND(readability-identifier-naming)
#endif
