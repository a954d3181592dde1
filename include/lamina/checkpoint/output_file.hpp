#pragma once

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <lamina/checkpoint/mapped_file.hpp>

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

/// A file that takes its name only at commit(), so that a failure leaves no part of it and harms no older one.
/// A device or a pipe is written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path) : path_(path) {
    struct stat old{};
    const bool exists = ::stat(path.c_str(), &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
      file_.emplace(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
      if (file_->get() < 0) fail();
      return;
    }
    std::error_code ignored;
    target_ = exists ? std::filesystem::canonical(path, ignored) : path;  // A link stays a link.
    for (int attempt = 0; !file_ || file_->get() < 0; ++attempt) {
      if (file_ && errno != EEXIST) fail();
      draft_ = target_.parent_path() / concat(".lamina-", ::getpid(), '-', attempt, ".part");
      file_.emplace(::open(draft_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    }
    if (exists) ::fchmod(file_->get(), old.st_mode & 0777);
  }
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() {
    if (!draft_.empty()) ::unlink(draft_.c_str());
  }

  int descriptor() const { return file_->get(); }

  void write(std::span<const std::byte> bytes) const {
    if (!write_all(descriptor(), bytes)) fail();
  }
  void write(std::string_view text) const { write(std::as_bytes(std::span(text))); }

  void commit() {
    if (draft_.empty()) return;
    if (::fsync(descriptor()) != 0 || ::rename(draft_.c_str(), target_.c_str()) != 0) fail();
    draft_.clear();
  }

 private:
  [[noreturn]] void fail() const { throw FileError(path_, ": cannot write: ", system_message()); }

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path draft_;
  std::optional<FileDescriptor> file_;
};

}  // namespace lamina::detail
