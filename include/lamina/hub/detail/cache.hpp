#pragma once

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/detail/output_file.hpp>
#include <lamina/core/error.hpp>
#include <lamina/hub/detail/environment.hpp>
#include <lamina/hub/detail/names.hpp>
#include <lamina/hub/detail/partial_file.hpp>

namespace lamina::hub::detail {

/// Creates the folder that `path` lies in, and returns `path`.
inline fs::path with_parent(fs::path path) {
  fs::create_directories(path.parent_path());
  return path;
}

/// An exclusive `flock`, the kind that huggingface_hub takes. The system releases it if the process dies.
class FileLock {
 public:
  /// Calls `waiting` now and then while another holds the lock.
  FileLock(const fs::path& path, const std::function<void()>& waiting) {
    while (!try_lock(path)) {
      waiting();
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }

 private:
  bool try_lock(const fs::path& path) {
    const int file = file_.emplace(::open(with_parent(path).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)).get();
    if (file < 0) throw FileError(path, ": cannot create: ", system_message());
    if (::flock(file, LOCK_EX | LOCK_NB) != 0) {
      if (errno == EWOULDBLOCK || errno == EINTR) return false;
      throw FileError(path, ": cannot lock: ", system_message(), "; HF_HUB_CACHE moves the cache");
    }
    // Some versions of Python's filelock delete the file on release, and a lock on a deleted file excludes nobody.
    struct stat status{};
    return ::fstat(file, &status) != 0 || status.st_nlink != 0;
  }

  std::optional<FileDescriptor> file_;
};

/// One repository's part of the cache, in huggingface_hub's layout.
class Cache {
 public:
  explicit Cache(std::string repository) {
    const fs::path root = fs::absolute(cache_root());
    const std::string folder = "models--" + repository.replace(repository.find('/'), 1, "--");
    folder_ = root / folder;
    locks_ = root / ".locks" / folder;
  }

  const fs::path& folder() const { return folder_; }
  fs::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  fs::path blob(const std::string& etag) const { return folder_ / "blobs" / etag; }
  fs::path unfinished_blob(const std::string& etag) const { return blob(etag + ".incomplete"); }
  fs::path lock(const std::string& etag) const { return locks_ / (etag + ".lock"); }

  /// The commit that `revision` last stood for, if that is known.
  std::optional<std::string> commit_of(const std::string& revision) const {
    const std::string commit = is_commit(revision) ? revision : read_line(folder_ / "refs" / revision);
    return is_commit(commit) ? std::optional(commit) : std::nullopt;
  }

  void record_commit(const std::string& revision, const std::string& commit) const {
    const FileLock held(lock(".refs"), [] {});
    PartialFile file(folder_ / ".ref.incomplete");  // Outside refs/, where it would pass for a branch.
    file.clear();
    file.append(commit);
    file.publish(with_parent(folder_ / "refs" / revision));
  }

  /// The bytes that the snapshot holds of a file. Nothing if it has none, or a link whose blob has been deleted.
  std::optional<std::uint64_t> size(const std::string& commit, const std::string& name) const {
    const fs::path path = snapshot(commit) / name;
    return fs::is_regular_file(path) ? std::optional(fs::file_size(path)) : std::nullopt;
  }

  /// The bytes that the file has on the hub, if a record or a listing says.
  std::optional<std::uint64_t> right_size(const std::string& commit, const std::string& name) const {
    if (const auto recorded = leading_number(read_line(size_record(commit, name)))) return recorded;
    return look_in_listing(commit, name).size;
  }

  /// The names of the files that a snapshot holds.
  std::vector<std::string> files(const std::string& commit) const {
    std::vector<std::string> names;
    std::error_code absent;
    for (const auto& entry : fs::recursive_directory_iterator(snapshot(commit), absent)) {
      if (entry.is_regular_file()) names.push_back(entry.path().lexically_relative(snapshot(commit)).string());
    }
    return names;
  }

  /// Whether the commit is known not to have the file: by a marker, or by a listing.
  bool is_absent(const std::string& commit, const std::string& name) const {
    return fs::exists(marker(commit, name)) || look_in_listing(commit, name).absent;
  }

  /// The record only saves a request, so a read-only cache is no reason to fail.
  void record_absent(const std::string& commit, const std::string& name) const {
    const fs::path path = marker(commit, name);
    std::error_code ignored;
    fs::create_directories(path.parent_path(), ignored);
    const FileDescriptor created(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  }

  /// Like record_absent(), it does not fail. A reader sees the whole number or none.
  void record_size(const std::string& commit, const std::string& name, std::uint64_t bytes) const {
    const fs::path path = size_record(commit, name);
    std::error_code ignored;
    fs::create_directories(path.parent_path(), ignored);
    try {
      OutputFile file(path);
      file.write(std::to_string(bytes));
      file.commit();
    } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): the hub is asked again next time.
    }
  }

  /// Moves a blob, or a snapshot's own copy, to a free name in a folder of lamina's own, and returns that name.
  fs::path set_aside(const fs::path& file, const std::string& commit, const std::string& name) const {
    const fs::path first = with_parent(folder_ / ".replaced" / commit / name);
    fs::path kept = first;
    for (int number = 2; fs::exists(fs::symlink_status(kept)); ++number) kept = concat(first.string(), '.', number);
    fs::rename(file, kept);
    return kept;
  }

  /// Puts a finished blob into a snapshot that lacks the file. The caller holds the blob's lock.
  void link(const std::string& commit, const std::string& name, const std::string& etag) const {
    if (size(commit, name)) return;
    const fs::path path = (snapshot(commit) / name).lexically_normal();
    fs::remove(with_parent(path));
    std::error_code unsupported;
    fs::create_symlink(blob(etag).lexically_normal().lexically_relative(path.parent_path()), path, unsupported);
    if (!unsupported) return;
    // Without symbolic links a snapshot holds the files themselves. Other snapshots may link to the blob, so it stays.
    fs::copy_file(blob(etag), unfinished_blob(etag), fs::copy_options::overwrite_existing);
    fs::rename(unfinished_blob(etag), path);
  }

 private:
  struct Listed {
    bool absent = false;
    std::optional<std::uint64_t> size;
  };

  /// What the listing of a commit, which newer Python clients keep, says of a file.
  Listed look_in_listing(const std::string& commit, const std::string& name) const {
    try {
      const JsonFile tree(folder_ / "trees" / (commit + ".json"), JsonFile::Need::optional);
      const JsonField all = tree.root().probe("files");
      if (tree.root().probe("format_version").dump() != "1" || !all.is_object()) return {};
      return {.absent = !all.has(name), .size = leading_number(all[name].probe("size").dump())};
    } catch (const FileError&) {
      return {};
    }
  }

  /// This folder is lamina's own; huggingface_hub passes over it. Version 1 of a record is the size in decimal digits.
  fs::path size_record(const std::string& commit, const std::string& name) const {
    return folder_ / ".sizes" / "1" / commit / name;
  }

  fs::path marker(const std::string& commit, const std::string& name) const {
    return folder_ / ".no_exist" / commit / name;
  }

  fs::path folder_;
  fs::path locks_;
};

}  // namespace lamina::hub::detail
