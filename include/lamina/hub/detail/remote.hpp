#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <lamina/core/notice.hpp>
#include <lamina/core/progress.hpp>
#include <lamina/hub/detail/environment.hpp>
#include <lamina/hub/detail/http.hpp>
#include <lamina/hub/detail/names.hpp>
#include <lamina/hub/detail/partial_file.hpp>
#include <lamina/hub/detail/replies.hpp>
#include <lamina/hub/options.hpp>

namespace lamina::hub::detail {

/// What the hub says about a file. The commit and the etag are safe to use as file names.
struct RemoteFile {
  std::string name;
  std::string commit;
  std::string etag;
  std::optional<std::uint64_t> size;
};

/// The content's own etag. For a large file the hub answers with a redirect and describes the target in X-Linked-*.
inline std::string etag_of(const Response& response) {
  std::string etag = response.header("x-linked-etag");
  if (etag.empty() && response.ok()) etag = response.header("etag");
  return std::string(trim(etag.substr(etag.starts_with("W/") ? 2 : 0), "\""));
}

/// One repository on the hub. Only list() needs more than `/resolve`, which is all that mirrors are sure to serve.
class Remote {
 public:
  static constexpr int kAttempts = 4;
  static constexpr std::uint64_t kLongestWait = 600;  ///< In seconds. The hub renews its quotas every five minutes.
  static constexpr std::size_t kLongestListing = std::size_t{16} << 20;

  Remote(std::string repository, NoticeCallback notice)
      : repository_(std::move(repository)), notice_(std::move(notice)) {}

  /// Nothing if the server has no such file, or does not say which of file, revision and repository it lacks.
  std::optional<RemoteFile> find(const std::string& revision, const std::string& name, int attempts = kAttempts) {
    std::optional<RemoteFile> found;
    retry(name, attempts, [&] { found = describe(revision, name); }, [] { return false; });
    return found;
  }

  /// The names of a commit's files, or nothing if the server does not list them.
  std::optional<std::vector<std::string>> list(const std::string& commit) {
    const std::string address = concat(endpoint_, "/api/models/", repository_, "/revision/", commit);
    const std::string what = "the list of files";
    std::string body;
    const auto receive = [&](const Response&, std::string_view bytes) {
      if (body.append(bytes).size() > kLongestListing) throw HubError(what, " is too long");
    };
    const auto attempt = [&] {
      body.clear();
      const Response response = follow({address, lookup_patience_, 0, receive}, [](const Response&) { return false; });
      if (!response.ok()) refuse(response, commit, what);
    };
    try {
      retry(what, kAttempts, attempt, [] { return false; });
    } catch (const HubError&) {
      return std::nullopt;
    }
    return names_in_listing(body);
  }

  /// Brings `partial` to the file's whole, verified content.
  void download(const RemoteFile& file, PartialFile& partial, const ProgressCallback& progress) {
    if (file.size) partial.require_room(*file.size);
    std::uint64_t furthest = partial.size();
    const auto advanced = [&] { return partial.size() > std::exchange(furthest, std::max(furthest, partial.size())); };
    const auto report = [&] {
      if (progress) progress({.item = file.name, .done = partial.size(), .total = file.size.value_or(0)});
    };
    const auto attempt = [&] {
      if (!file.size || partial.size() > *file.size) partial.clear();
      report();
      if (partial.size() != file.size) receive_rest(file, partial, report);
      verify(file, partial);
    };
    // Without a size nothing is resumed, so getting further is no reason to go on.
    retry(file.name, kAttempts, attempt, [&] { return file.size && advanced(); });
  }

 private:
  std::string url(const std::string& revision, const std::string& name) const {
    return concat(endpoint_, '/', repository_, "/resolve/", url_encode(revision), '/', url_encode(name, "/"));
  }

  /// Repeats `attempt` after transient faults. One that `advanced` the work does not count against the limit.
  void retry(const std::string& name, int attempts, const std::function<void()>& attempt,
             const std::function<bool()>& advanced) const {
    using std::chrono::milliseconds;
    for (int failures = 0;;) {
      try {
        return attempt();
      } catch (const TransientError& error) {
        failures = advanced() ? 0 : failures + 1;
        if (failures >= (error.rate_limited ? kAttempts : attempts)) {
          throw HubError(repository_, ": cannot fetch ", name, " in ", failures, " attempt", failures == 1 ? "" : "s",
                         ": ", error.what());
        }
        if (error.retry_after.count() > 0) {
          tell(notice_, repository_, ": ", error.what(), "; waiting ", error.retry_after.count(), " s, as it asks");
        }
        std::this_thread::sleep_for(std::max<milliseconds>(milliseconds(125 << failures), error.retry_after));
      }
    }
  }

  /// Follows redirects until `enough` is content with a response or there is none to follow.
  Response follow(Request request, const std::function<bool(const Response&)>& enough) {
    constexpr int kMaxRedirects = 10;
    for (int hops = 0; hops <= kMaxRedirects; ++hops) {
      Response response = http_.send(request, origin(request.url) == origin_ ? token_ : std::string());
      if (enough(response) || response.redirect.empty()) return response;
      if (origin(request.url).starts_with("https:") && !origin(response.redirect).starts_with("https:")) {
        throw HubError(repository_, ": refusing a redirect from https to ", origin(response.redirect));
      }
      request.url = response.redirect;
    }
    throw HubError(repository_, ": more than ", kMaxRedirects, " redirects");
  }

  std::optional<RemoteFile> describe(const std::string& revision, const std::string& name) {
    RemoteFile file{.name = name, .commit = is_commit(revision) ? revision : "", .etag = {}, .size = {}};
    const auto learn = [&](const Response& hop) {
      if (file.commit.empty()) file.commit = hop.header("x-repo-commit");
      if (file.etag.empty()) file.etag = etag_of(hop);
      if (!file.size) file.size = leading_number(hop.header("x-linked-size"));
      if (!file.size && hop.ok()) file.size = leading_number(hop.header("content-length"));
      return !file.commit.empty() && !file.etag.empty() && file.size;
    };
    const Response response = follow({.url = url(revision, name), .patience = lookup_patience_, .receive = {}}, learn);
    if (!response.ok() && response.redirect.empty()) {
      const std::string code = response.header("x-error-code");
      // A commit that has left the history is not the user's mistake: the caller goes back to the branch.
      const bool absent =
          code.empty() || code == "EntryNotFound" || (code == "RevisionNotFound" && is_commit(revision));
      if (response.status == 404 && absent) return std::nullopt;
      refuse(response, revision, name);
    }
    if (!is_commit(file.commit) || !is_word(file.etag)) {
      throw HubError(repository_, ": ", origin_, " does not answer like a hub: for ", name, " it gives the commit \"",
                     printable(file.commit), "\" and the etag \"", printable(file.etag), '"');
    }
    return file;
  }

  void receive_rest(const RemoteFile& file, PartialFile& partial, const std::function<void()>& report) {
    const std::uint64_t offset = partial.size();
    bool redirected = false;
    bool started = false;
    const auto check_unchanged = [&](const Response& response) {
      // Storage behind a redirect has etags of its own.
      const std::string etag = redirected ? "" : etag_of(response);
      if (etag.empty() || etag == file.etag) return;
      throw HubError(repository_, ": ", file.name, " changed on the server during the download; try again");
    };
    const auto receive = [&](const Response& response, std::string_view bytes) {
      if (!std::exchange(started, true)) {
        check_unchanged(response);
        if (response.status == 200) partial.clear();  // The server ignored the range.
        if (response.status == 206 && !response.header("content-range").starts_with(concat("bytes ", offset, '-'))) {
          discard(partial, "the server sent a range that was not asked for");
        }
      }
      if (file.size && bytes.size() > *file.size - partial.size()) {
        discard(partial, concat("the server sent more than the ", *file.size, " bytes that it announced"));
      }
      partial.append(bytes);
      report();
    };
    const auto note_hop = [&](const Response& hop) {
      check_unchanged(hop);
      redirected = true;
      return false;
    };
    const Response response = follow({url(file.commit, file.name), download_patience_, offset, receive}, note_hop);
    if (response.status == 416) discard(partial, "the server refuses to resume");
    if (!response.ok()) refuse(response, file.commit, file.name);
  }

  static void verify(const RemoteFile& file, PartialFile& partial) {
    if (file.size && partial.size() != *file.size) {
      throw TransientError("expected ", *file.size, " bytes and received ", partial.size());
    }
    if (is_hex(file.etag, 64) && partial.sha256() != file.etag) {
      discard(partial, concat("expected the SHA-256 checksum ", file.etag, " and found ", partial.sha256()));
    }
  }

  [[noreturn]] static void discard(PartialFile& partial, const std::string& reason) {
    partial.clear();
    throw TransientError(reason);
  }

  /// Answers a 429 with the wait that its headers ask for, unless that is too long.
  [[noreturn]] void back_off(const Response& response, const std::string& reason, std::string_view advice) const {
    const std::optional<std::uint64_t> renewal = seconds_to_renewal(response.header("ratelimit"));
    const std::optional<std::uint64_t> asked = std::max(renewal, response.retry_after());
    if (asked > kLongestWait) {
      throw HubError(repository_, ": ", reason, ", which asks for a wait of ", *asked, " s; try again then",
                     advice.empty() ? "" : ", or ", advice);
    }
    TransientError error(reason);
    error.rate_limited = asked.has_value();
    error.retry_after = std::chrono::seconds(asked.value_or(0) + (renewal ? 1 : 0));  // That header rounds down.
    throw TransientError(error);
  }

  [[noreturn]] void refuse(const Response& response, const std::string& revision, const std::string& name) const {
    const std::string code = response.header("x-error-code");
    const std::string message = printable(response.header("x-error-message"));
    const std::string status = concat("HTTP ", response.status, message.empty() ? "" : ": ", message);
    const char* advice = token_.empty() ? "set HF_TOKEN to an access token" : "check that the token allows it";
    if (is_token_withheld()) advice = "unset HF_HUB_DISABLE_IMPLICIT_TOKEN, so that a token is sent";
    if (response.status == 429) {
      back_off(response, concat("too many requests for the server (", status, ')'), token_.empty() ? advice : "");
    }
    if (response.status >= 500 || response.status == 408) {
      TransientError error("the server failed (", status, ')');
      error.retry_after = std::chrono::seconds(std::min<std::uint64_t>(response.retry_after().value_or(0), 30));
      throw TransientError(error);
    }
    if (code == "GatedRepo") {
      throw HubError(repository_, " is gated: accept its terms on its page of the hub, and ", advice, " (", status,
                     ')');
    }
    if (code == "RevisionNotFound") throw HubError(repository_, " has no revision ", revision, " (", status, ')');
    // The hub answers 401 for a repository that does not exist, so as not to reveal private ones.
    if (code == "RepoNotFound" || response.status == 401) {
      throw HubError(repository_, " was not found, as a folder or on ", origin_, "; if it is private, ", advice, " (",
                     status, ')');
    }
    if (response.status == 403) throw HubError(repository_, ": access is denied; ", advice, " (", status, ')');
    throw HubError(repository_, ": cannot fetch ", name, " (", status, ')');
  }

  std::string repository_;
  NoticeCallback notice_;
  HttpClient http_;
  std::string endpoint_ = endpoint();
  std::string origin_ = origin(endpoint_);
  std::string token_ = access_token();
  std::chrono::seconds lookup_patience_ = timeout("HF_HUB_ETAG_TIMEOUT");
  std::chrono::seconds download_patience_ = timeout("HF_HUB_DOWNLOAD_TIMEOUT");
};

}  // namespace lamina::hub::detail
