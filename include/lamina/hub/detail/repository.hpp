#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include <lamina/core/notice.hpp>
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
    const Survey cached = known ? survey(*known) : Survey{.fault = "lacks the revision " + options_.revision};
    // Where another client fetched just the essentials, the rest is worth one look but not a failure.
    if (!cached.fault && (cached.certain || is_offline() || !is_served(*known))) return cache_.snapshot(*known);
    if (is_offline()) {
      throw HubError(name_, ": offline mode is on (HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE), and the cache ",
                     cache_.folder(), ' ', *cached.fault, cached.damaged ? kAdviceOnEdits : "");
    }
    if (cached.damaged) tell(options_.notice, name_, ": the cache ", *cached.fault, "; fetching it again");
    usable_ = !cached.fault;
    const std::string commit = cached.fault ? choose_commit(known) : *known;
    if (const auto lacking = Manifest(cache_.snapshot(commit), from_hub(commit)).gather(options_.files)) {
      throw HubError(name_, " at revision ", options_.revision, " lacks ", *lacking);
    }
    // Last, so that no branch leads to a first download that was cut short.
    if (commit != known) cache_.record_commit(options_.revision, commit);
    return cache_.snapshot(commit);
  }

 private:
  static constexpr const char* kAdviceOnEdits = "; to run edited files, give a folder in place of the name";

  struct Survey {
    std::optional<std::string> fault;  ///< Why the snapshot cannot be used. It ends the sentence "the cache ...".
    bool damaged = false;              ///< The fault is a file of the wrong size.
    bool certain = true;               ///< Each wanted file is in the cache at its known size, or known not to exist.
  };

  Survey survey(const std::string& commit) const {
    Survey result;
    const auto look = [&](const std::string& file) {
      const std::optional<std::uint64_t> size = cache_.size(commit, file);
      const std::optional<std::uint64_t> right = size ? cache_.right_size(commit, file) : std::nullopt;
      result.certain = result.certain && (size ? right.has_value() : cache_.is_absent(commit, file));
      if (!right || size == right) return size.has_value();
      result.damaged = true;
      result.fault = concat("holds a damaged ", printable(file), ", of ", *size, " bytes and not ", *right);
      return false;
    };
    const FileSource source{.obtain = look,
                            .may_have = [&](const std::string& file) { return !cache_.is_absent(commit, file); },
                            .list = [&] { return cache_.files(commit); },
                            .check = {}};
    try {
      const auto lacking = Manifest(cache_.snapshot(commit), source).gather(options_.files);
      if (lacking && !result.damaged) result.fault = "lacks " + *lacking;
    } catch (const FileError& error) {
      // A config or an index does not parse. If the hub has never confirmed its size, it may have been cut.
      if (result.certain && !result.damaged) throw;
      if (!result.damaged) result.fault = concat("holds a file that cannot be read: ", error.what());
    }
    return result;
  }

  /// It refers to `commit`, which must outlive it.
  FileSource from_hub(const std::string& commit) {
    const auto may_have = [this, &commit](const std::string& file) {
      return cache_.size(commit, file) || (!cache_.is_absent(commit, file) && find(commit, file));
    };
    const auto list = [this, &commit] {
      if (!listing_) listing_ = remote().list(commit).value_or(cache_.files(commit));
      return *listing_;
    };
    const auto check = [this, &commit] {
      if (options_.check) options_.check(cache_.snapshot(commit));
    };
    return {[this, &commit](const std::string& file) { return obtain(commit, file); }, may_have, list, check};
  }

  Remote& remote() { return remote_ ? *remote_ : remote_.emplace(name_, options_.notice); }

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
    } catch (const HubError& error) {
      tell(options_.notice, "using the cached files, which may not be all: ", error.what());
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

  std::optional<RemoteFile> find(const std::string& commit, const std::string& name) {
    std::optional<RemoteFile> file = remote().find(commit, name);
    if (!file) cache_.record_absent(commit, name);
    return file;
  }

  bool obtain(const std::string& commit, const std::string& name) {
    const std::optional<std::uint64_t> cached = cache_.size(commit, name);
    if (cached ? cached == cache_.right_size(commit, name) : cache_.is_absent(commit, name)) return cached.has_value();
    const std::optional<RemoteFile> file = cached ? remote().find(commit, name) : find(commit, name);
    // The record comes first, so that a damaged file stays known as such if its download fails.
    if (file && file->size) cache_.record_size(commit, name, *file->size);
    const bool sound = cached && (file && file->size ? cached == file->size : !cache_.right_size(commit, name));
    if (file && !sound) usable_ && !cached ? store_if_possible(*file) : store(*file);
    const std::optional<std::uint64_t> stored = cache_.size(commit, name);
    if (stored && !(file && file->size)) cache_.record_size(commit, name, *stored);
    return stored.has_value();
  }

  /// A snapshot that has the essentials stays of use in a cache that cannot be written.
  void store_if_possible(const RemoteFile& file) {
    const auto go_on = [&](const std::exception& error) {
      tell(options_.notice, name_, ": going on without ", printable(file.name), ": ", error.what());
    };
    try {
      store(file);
    } catch (const FileError& error) {
      go_on(error);
    } catch (const fs::filesystem_error& error) {
      go_on(error);
    }
  }

  void store(const RemoteFile& file) {
    const fs::path blob = cache_.blob(file.etag);
    const fs::path unfinished = cache_.unfinished_blob(file.etag);
    const FileLock held(cache_.lock(file.etag), [&] {
      std::error_code gone;
      const std::uint64_t done = fs::file_size(unfinished, gone);
      if (options_.progress) options_.progress({file.name, gone ? 0 : done, file.size.value_or(0)});
    });
    const std::optional<std::uint64_t> size = file.size ? file.size : cache_.right_size(file.commit, file.name);
    if (!fs::is_regular_file(blob) || (size && fs::file_size(blob) != *size)) {
      PartialFile partial(with_parent(unfinished));
      remote().download(file, partial, options_.progress);
      if (fs::is_regular_file(blob)) set_aside(blob, file);
      partial.publish(blob);
    }
    if (const auto own = cache_.size(file.commit, file.name); own && *own != fs::file_size(blob)) {
      set_aside(cache_.snapshot(file.commit) / file.name, file);
    }
    cache_.link(file.commit, file.name, file.etag);
  }

  /// A file of the wrong size may have been edited on purpose, so it is never deleted.
  void set_aside(const fs::path& path, const RemoteFile& file) const {
    const fs::path kept = cache_.set_aside(path, file.commit, file.name);
    tell(options_.notice, name_, ": the cached ", printable(file.name), " differs from the hub's, and is moved to ",
         kept, kAdviceOnEdits);
  }

  std::string name_;
  const Options& options_;
  Cache cache_;
  bool usable_ = false;  // The cache had the essentials before any request.
  std::optional<Remote> remote_;
  std::optional<std::vector<std::string>> listing_;
};

}  // namespace lamina::hub::detail
