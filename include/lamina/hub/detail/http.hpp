#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <curl/curl.h>

#include <lamina/core/error.hpp>
#include <lamina/hub/detail/environment.hpp>
#include <lamina/hub/detail/names.hpp>
#include <lamina/hub/options.hpp>

namespace lamina::hub::detail {

/// A fault that another attempt may not meet.
class TransientError : public HubError {
 public:
  using HubError::HubError;
  std::chrono::seconds retry_after{0};
  bool rate_limited = false;  ///< The server is well, and has said when to come back.
};

struct Response {
  long status = 0;
  std::map<std::string, std::string> headers;  ///< By lower-case name.
  std::string redirect;                        ///< An absolute URL, if the status asks to go there.

  bool ok() const { return status == 200 || status == 206; }
  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string() : found->second;
  }

  /// The seconds that `Retry-After` asks for, as a number or as a date.
  std::optional<std::uint64_t> retry_after() const {
    const std::string text = header("retry-after");
    if (const auto seconds = leading_number(text)) return seconds;
    const std::time_t then = curl_getdate(text.c_str(), nullptr);
    if (then < 0) return std::nullopt;
    const std::time_t sent = curl_getdate(header("date").c_str(), nullptr);  // The two clocks may differ.
    return std::max<std::time_t>(0, then - (sent < 0 ? std::time(nullptr) : sent));
  }
};

struct Request {
  std::string url;
  std::chrono::seconds patience{};  ///< How long the server may stay silent.
  std::uint64_t offset = 0;
  /// Takes the body of a successful response, piece by piece. Without it the request is a HEAD.
  std::function<void(const Response&, std::string_view)> receive;
};

/// `scheme://host:port`, which decides who is sent the token. It leaves out passwords and signatures.
inline std::string origin(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
    return lower_case(text == nullptr ? "" : text);
  };
  const bool valid = curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) == CURLUE_OK;
  const std::string scheme = valid ? part(CURLUPART_SCHEME) : "";
  if (scheme != "http" && scheme != "https") throw HubError('"' + printable(url), "\" is not an http or https URL");
  return concat(scheme, "://", part(CURLUPART_HOST), ':', part(CURLUPART_PORT));
}

/// Makes one request at a time over connections that it keeps open. It follows no redirect.
class HttpClient {
 public:
  HttpClient() {
    static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (started == CURLE_OK) curl_.reset(curl_easy_init());
    if (!curl_) throw ResourceError("cannot start libcurl");
  }

  Response send(const Request& request, const std::string& token) {
    const std::string server = origin(request.url);
    Transfer transfer{.request = request, .curl = curl_.get()};
    std::string reason(CURL_ERROR_SIZE, '\0');
    const std::string range = concat(request.offset, '-');

    curl_easy_reset(curl_.get());
    if (server.starts_with("https:")) set_certificates();
    if (!token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, token.c_str());
    }
    if (request.offset != 0) set(CURLOPT_RANGE, range.c_str());
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_NOBODY, request.receive ? 0L : 1L);
    set(CURLOPT_USERAGENT, "lamina");
    set(CURLOPT_ACCEPT_ENCODING, "identity");  // Sizes and ranges must count the file's own bytes.
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_BUFFERSIZE, 256L * 1024);
    set(CURLOPT_CONNECTTIMEOUT, static_cast<long>(request.patience.count()));
    set(CURLOPT_ERRORBUFFER, reason.data());
    set(CURLOPT_HEADERFUNCTION, &deliver<&Transfer::take_header>);
    set(CURLOPT_HEADERDATA, &transfer);
    set(CURLOPT_WRITEFUNCTION, &deliver<&Transfer::take_body>);
    set(CURLOPT_WRITEDATA, &transfer);
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFOFUNCTION, &has_stalled);
    set(CURLOPT_XFERINFODATA, &transfer);

    const CURLcode code = curl_easy_perform(curl_.get());
    char* redirect = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &redirect);
    if (redirect != nullptr) transfer.response.redirect = redirect;
    curl_easy_reset(curl_.get());  // The handle must not keep pointers to this frame.
    if (transfer.failure) std::rethrow_exception(transfer.failure);
    if (code != CURLE_OK) fail(code, server, printable(reason[0] != 0 ? reason.c_str() : curl_easy_strerror(code)));
    return transfer.response;
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Transfer {
    const Request& request;
    CURL* curl;
    Response response{};
    std::exception_ptr failure{};
    Clock::time_point last_heard = Clock::now();

    void take_header(std::string_view line) {
      curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
      if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
        response.headers[lower_case(trim(line.substr(0, colon)))] = trim(line.substr(colon + 1));
      }
    }
    void take_body(std::string_view bytes) {
      if (response.ok()) request.receive(response, bytes);
    }
  };

  /// Exceptions must not unwind through libcurl, so they wait in the transfer until it returns.
  template <auto Take>
  static std::size_t deliver(char* data, std::size_t size, std::size_t count, void* context) {
    auto& transfer = *static_cast<Transfer*>(context);
    try {
      (transfer.*Take)({data, size * count});
    } catch (...) {
      transfer.failure = std::current_exception();
      return 0;
    }
    transfer.last_heard = Clock::now();
    return size * count;
  }

  static int has_stalled(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    const auto& transfer = *static_cast<const Transfer*>(context);
    return Clock::now() - transfer.last_heard > transfer.request.patience ? 1 : 0;
  }

  [[noreturn]] static void fail(CURLcode code, const std::string& server, const std::string& reason) {
    switch (code) {
      case CURLE_PEER_FAILED_VERIFICATION:
      case CURLE_SSL_CACERT_BADFILE:
        throw HubError("cannot verify the certificate of ", server, " (", reason,
                       "); SSL_CERT_FILE names the authorities to trust");
      case CURLE_ABORTED_BY_CALLBACK:
      case CURLE_OPERATION_TIMEDOUT:
        throw TransientError(server, " timed out; HF_HUB_ETAG_TIMEOUT and HF_HUB_DOWNLOAD_TIMEOUT set the limits");
      case CURLE_COULDNT_RESOLVE_PROXY:
      case CURLE_COULDNT_RESOLVE_HOST:
      case CURLE_COULDNT_CONNECT:
        throw TransientError("cannot reach ", server, " (", reason, ')');
      default:
        throw TransientError("the connection to ", server, " broke (", reason, ')');
    }
  }

  void set_certificates() {
    if (!trusted_) trusted_ = trusted_certificates();
    curl_blob bundle{trusted_->bundle.data(), trusted_->bundle.size(), CURL_BLOB_COPY};
    if (!trusted_->bundle.empty()) set(CURLOPT_CAINFO_BLOB, &bundle);
    // Unchecked: some TLS libraries have no folders, and then the handshake says whether one was needed.
    if (!trusted_->folders.empty()) curl_easy_setopt(curl_.get(), CURLOPT_CAPATH, trusted_->folders.c_str());
  }

  template <class Value>
  void set(CURLoption option, Value value) {
    const CURLcode code = curl_easy_setopt(curl_.get(), option, value);
    if (code != CURLE_OK)
      throw HubError("libcurl refuses option ", static_cast<int>(option), ": ", curl_easy_strerror(code));
  }

  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{nullptr, curl_easy_cleanup};
  std::optional<TrustedCertificates> trusted_;
};

}  // namespace lamina::hub::detail
