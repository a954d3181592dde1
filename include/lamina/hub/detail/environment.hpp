#pragma once

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <string>

#include <lamina/core/detail/mapped_file.hpp>
#include <lamina/core/error.hpp>
#include <lamina/hub/detail/names.hpp>
#include <lamina/hub/options.hpp>

// The environment variables that huggingface_hub reads, with its defaults.
namespace lamina::hub::detail {

/// The first of the variables that is set and not empty.
inline std::string variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != 0) return value;
  }
  return {};
}

inline bool is_switched_on(std::initializer_list<const char*> names) {
  const std::string value = lower_case(variable(names));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

inline fs::path expand_home(const std::string& path) {
  if (path != "~" && !path.starts_with("~/")) return path;
  const std::string home = variable({"HOME"});
  if (home.empty()) throw HubError("cannot locate ", path, " because HOME is not set; set HF_HOME");
  return home + path.substr(1);
}

/// The path in one of the variables, or else `child` of Hugging Face's home folder.
inline fs::path configured_path(std::initializer_list<const char*> names, const char* child) {
  if (const std::string path = variable(names); !path.empty()) return expand_home(path);
  if (const std::string home = variable({"HF_HOME"}); !home.empty()) return expand_home(home) / child;
  const std::string caches = variable({"XDG_CACHE_HOME"});
  return expand_home(caches.empty() ? "~/.cache" : caches) / "huggingface" / child;
}

inline fs::path cache_root() { return configured_path({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, "hub"); }

inline bool is_offline() { return is_switched_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}); }

inline std::string endpoint() {
  std::string url = variable({"HF_ENDPOINT"});
  while (url.ends_with('/')) url.pop_back();
  return url.empty() ? "https://huggingface.co" : url;
}

/// A small file without its surrounding white space, or nothing if it cannot be read.
inline std::string read_line(const fs::path& path) {
  try {
    return std::string(trim(MappedFile(path).text()));
  } catch (const FileError&) {
    return {};
  }
}

/// As in huggingface_hub, this holds back HF_TOKEN as well as the token file.
inline bool is_token_withheld() { return is_switched_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"}); }

inline std::string access_token() {
  if (is_token_withheld()) return {};
  std::string token(trim(variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"})));
  if (token.empty() && !variable({"HF_TOKEN_PATH", "HF_HOME", "XDG_CACHE_HOME", "HOME"}).empty()) {
    token = read_line(configured_path({"HF_TOKEN_PATH"}, "token"));
  }
  if (std::ranges::any_of(token, [](char c) { return c <= ' ' || c > '~'; })) {
    throw HubError("the access token (HF_TOKEN or the token file) holds spaces or control characters");
  }
  return token;
}

inline std::chrono::seconds timeout(const char* name) {
  constexpr long long kDefault = 10;
  constexpr long long kLongest = 24 * 3600;  // libcurl refuses a timeout whose milliseconds overflow an int.
  const std::string text(trim(variable({name})));
  if (text.empty()) return std::chrono::seconds(kDefault);
  long long seconds = 0;
  std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (seconds <= 0) throw HubError(name, " is \"", text, "\"; expected a positive whole number of seconds");
  return std::chrono::seconds(std::min(seconds, kLongest));
}

struct TrustedCertificates {
  std::string bundle;   ///< PEM text.
  std::string folders;  ///< Separated by colons.
};

/// Tools disagree on which variable wins, so all that are set count.
inline TrustedCertificates trusted_certificates() {
  TrustedCertificates trusted{.bundle = {}, .folders = variable({"SSL_CERT_DIR"})};
  for (const char* name : {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}) {
    const std::string path = variable({name});
    if (path.empty()) continue;
    if (fs::is_directory(path)) {
      trusted.folders += concat(trusted.folders.empty() ? "" : ":", path);
      continue;
    }
    const std::string text = read_line(path);
    if (text.empty()) throw HubError(name, " names ", path, ", which is empty or cannot be read");
    if (trusted.bundle.find(text) == std::string::npos) trusted.bundle += text + '\n';
  }
  return trusted;
}

}  // namespace lamina::hub::detail
