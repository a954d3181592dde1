#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>

#include <lamina/hub/detail/cache.hpp>
#include <lamina/hub/detail/environment.hpp>
#include <lamina/hub/detail/manifest.hpp>
#include <lamina/hub/detail/partial_file.hpp>
#include <lamina/hub/detail/remote.hpp>
#include <lamina/hub/options.hpp>

namespace lamina::hub::detail {

/// Finds a repository's snapshot in the cache, and asks the hub for whatever the cache cannot answer.
class Repository {
 public:
  Repository(const std::string& name, const Options& options) : name_(name), options_(options), cache_(name) {}

  fs::path snapshot() {
    const std::optional<std::string> known = cache_.commit_of(options_.revision);
    const Survey cached = known ? survey(*known) : Survey{.lacking = "the revision " + options_.revision};
    // Where another client fetched just the essentials, optional files are worth one look but not a failure.
    if (!cached.lacking && (cached.certain || is_offline() || !is_served(*known))) return cache_.snapshot(*known);
    if (is_offline()) {
      throw HubError(name_, ": offline mode is on (HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE), and the cache ",
                     cache_.folder(), " lacks ", *cached.lacking);
    }
    const std::string commit = cached.lacking ? choose_commit(known) : *known;
    const Manifest manifest(cache_.snapshot(commit), [&](const std::string& file) { return obtain(commit, file); });
    if (const auto lacking = manifest.gather(options_.files)) {
      throw HubError(name_, " at revision ", options_.revision, " lacks ", *lacking);
    }
    // Last, so that no branch leads to a first download that was cut short.
    if (commit != known) cache_.record_commit(options_.revision, commit);
    return cache_.snapshot(commit);
  }

 private:
  struct Survey {
    std::optional<std::string> lacking;  ///< An essential file that is not in the cache.
    bool certain = true;                 ///< Each wanted file is in the cache or known not to exist.
  };

  Survey survey(const std::string& commit) const {
    Survey result;
    const auto look = [&](const std::string& file) {
      if (cache_.has(commit, file)) return true;
      result.certain = result.certain && cache_.is_absent(commit, file);
      return false;
    };
    result.lacking = Manifest(cache_.snapshot(commit), look).gather(options_.files);
    return result;
  }

  Remote& remote() { return remote_ ? *remote_ : remote_.emplace(name_); }

  /// The hub's commit for a revision. Only after this succeeds does a bare 404 prove that a file is absent.
  std::optional<std::string> look_up(const std::string& revision, int attempts = Remote::kAttempts) {
    for (const std::string& name : telltale_files(options_.files)) {
      if (const auto file = remote().find(revision, name, attempts)) return file->commit;
    }
    return std::nullopt;
  }

  bool is_served(const std::string& commit) {
    try {
      return look_up(commit, 1).has_value();
    } catch (const HubError&) {
      return false;
    }
  }

  /// Stays with the cached commit while the hub has it, so that files already fetched remain of use.
  std::string choose_commit(const std::optional<std::string>& cached) {
    if (cached && *cached != options_.revision && look_up(*cached)) return *cached;
    if (const auto commit = look_up(options_.revision)) return *commit;
    throw HubError(name_, " was not found, as a folder or on ", origin(endpoint()), ": there is no ",
                   telltale_files(options_.files).front(), " at revision ", options_.revision);
  }

  bool obtain(const std::string& commit, const std::string& name) {
    if (cache_.has(commit, name)) return true;
    if (cache_.is_absent(commit, name)) return false;
    const std::optional<RemoteFile> file = remote().find(commit, name);
    if (file) {
      store(*file);
    } else {
      cache_.record_absent(commit, name);
    }
    return file.has_value();
  }

  void store(const RemoteFile& file) {
    const fs::path blob = cache_.blob(file.etag);
    const fs::path unfinished = cache_.unfinished_blob(file.etag);
    const FileLock held(cache_.lock(file.etag), [&] {
      std::error_code gone;
      const std::uint64_t done = fs::file_size(unfinished, gone);
      if (options_.progress) options_.progress({file.name, gone ? 0 : done, file.size.value_or(0)});
    });
    if (!fs::is_regular_file(blob) || (file.size && fs::file_size(blob) != *file.size)) {
      PartialFile partial(with_parent(unfinished));
      remote().download(file, partial, options_.progress);
      partial.publish(blob);
    }
    cache_.link(file.commit, file.name, file.etag);
  }

  std::string name_;
  const Options& options_;
  Cache cache_;
  std::optional<Remote> remote_;
};

}  // namespace lamina::hub::detail
