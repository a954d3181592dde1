#pragma once

#include <cerrno>
#include <charconv>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <lamina/core/detail/mapped_file.hpp>
#include <lamina/core/function_ref.hpp>

namespace lamina::detail {

/// False on a failure, whose cause is in errno.
inline bool write_all(int descriptor, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes = bytes.subspan(written);
  }
  return true;
}

/// Where links lead, whether or not anything is there. It stops at the name of a descriptor, such as `/dev/fd/1`.
struct LinkEnd {
  explicit LinkEnd(std::filesystem::path named) : path(std::move(named)) {
    constexpr int most_links = 40;
    std::error_code error;
    for (int links = 0; links < most_links; ++links) {
      const std::string name = path.filename().string();
      const char* end = name.data() + name.size();
      if (int number = 0; std::from_chars(name.data(), end, number).ptr == end && !name.empty() &&
                          std::filesystem::equivalent(path.parent_path(), "/dev/fd", error)) {
        descriptor = number;
        return;
      }
      const std::filesystem::path next = std::filesystem::read_symlink(path, error);
      if (error) return;
      path = path.parent_path() / next;
    }
    throw FileError(path, ": cannot write: ", system_message(ELOOP));
  }

  std::filesystem::path path;
  std::optional<int> descriptor;
};

/// A file that takes its name only at commit(), so that a failure leaves no part of it and harms no older one.
/// A link stays a link. A device, a pipe or a descriptor such as `/dev/stdout` is written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path) : path_(path) {
    if (path.empty()) throw FileError("the name of the file to write is empty");
    struct stat old{};
    const bool exists = ::stat(path.c_str(), &old) == 0;
    const LinkEnd end(path);
    if (end.descriptor || (exists && !S_ISREG(old.st_mode))) {
      // Opening a descriptor's file anew would write from its start, over what the shell has put there.
      file_.emplace(end.descriptor ? ::fcntl(*end.descriptor, F_DUPFD_CLOEXEC, 0)
                                   : ::open(path.c_str(), O_WRONLY | O_CLOEXEC));
      if (file_->get() < 0) fail();
      return;
    }
    // A rename asks only for the right to the folder, and root has every right.
    if (exists && ((old.st_mode & 0222) == 0 || ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0))
      throw FileError(path, ": cannot write: the file is write-protected");
    std::error_code error;
    target_ = std::filesystem::absolute(end.path, error);
    if (error) throw FileError(path, ": cannot write: ", error.message());
    if (!open_nameless()) {
      name_draft([&](const char* name) {
        return file_.emplace(::open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666)).get() >= 0;
      });
    }
    if (exists) ::fchmod(file_->get(), old.st_mode & 0777);
  }

  /// Writes directly to a descriptor, which stays the caller's.
  OutputFile(int descriptor, std::filesystem::path name) : path_(std::move(name)) {
    if (file_.emplace(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0)).get() < 0) fail();
  }

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() {
    if (!draft_.empty()) ::unlink(draft_.c_str());
  }

  int descriptor() const { return file_->get(); }

  /// Whether bytes reach their place as they are written, and not through a draft.
  bool direct() const { return target_.empty(); }

  void write(std::span<const std::byte> bytes) const {
    if (!write_all(descriptor(), bytes)) fail();
  }
  void write(std::string_view text) const { write(std::as_bytes(std::span(text))); }

  void commit() {
    if (target_.empty()) return;
    if (::fsync(descriptor()) != 0) fail();
    if (draft_.empty()) {
      name_draft([&](const char* name) {
        return ::linkat(AT_FDCWD, own_link().c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
      });
    }
    if (::rename(draft_.c_str(), target_.c_str()) != 0) fail();
    draft_.clear();
    target_.clear();
  }

 private:
  std::string own_link() const { return concat("/proc/self/fd/", descriptor()); }

  /// A draft with no name leaves nothing behind even if the process is killed. Not every system has them.
  bool open_nameless() {
#ifdef O_TMPFILE
    file_.emplace(::open((target_.parent_path() / ".").c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
    return descriptor() >= 0 && ::access(own_link().c_str(), F_OK) == 0;
#else
    return false;
#endif
  }

  /// Offers `create` hidden names beside the target, until one is free.
  void name_draft(FunctionRef<bool(const char* name)> create) {
    for (int attempt = 0; draft_.empty(); ++attempt) {
      const std::filesystem::path name = target_.parent_path() / concat(".lamina-", ::getpid(), '-', attempt, ".part");
      if (create(name.c_str())) {
        draft_ = name;
      } else if (errno != EEXIST) {
        fail();
      }
    }
  }

  [[noreturn]] void fail() const { throw FileError(path_, ": cannot write: ", system_message()); }

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path draft_;
  std::optional<FileDescriptor> file_;
};

inline void write_file(const std::filesystem::path& path, std::string_view text) {
  OutputFile out(path);
  out.write(text);
  out.commit();
}

}  // namespace lamina::detail
