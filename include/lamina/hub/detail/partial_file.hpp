#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include <lamina/core/detail/mapped_file.hpp>
#include <lamina/core/error.hpp>
#include <lamina/hub/detail/names.hpp>
#include <lamina/hub/detail/sha256.hpp>

namespace lamina::hub::detail {

/// A file that grows under a temporary name, from where an earlier run left it. The caller holds its lock.
class PartialFile {
 public:
  explicit PartialFile(fs::path path)
      : path_(std::move(path)), file_(::open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
    if (file_.get() < 0) fail("open");
    std::string buffer(std::size_t{1} << 20, '\0');
    while (const ssize_t count = ::read(file_.get(), buffer.data(), buffer.size())) {
      if (count < 0 && errno != EINTR) fail("read");
      if (count > 0) account({buffer.data(), static_cast<std::size_t>(count)});
    }
  }

  std::uint64_t size() const { return size_; }
  std::string sha256() const { return hash_.hex(); }

  void append(std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) fail("write");
      if (count <= 0) continue;
      account(bytes.substr(0, static_cast<std::size_t>(count)));
      bytes.remove_prefix(static_cast<std::size_t>(count));
    }
  }

  void clear() {
    if (::ftruncate(file_.get(), 0) != 0) fail("truncate");
    size_ = 0;
    hash_ = {};
  }

  /// Fails now, and not an hour into a download, if the disk cannot hold `total` bytes of this file.
  void require_room(std::uint64_t total) const {
    std::error_code unknown;
    const fs::space_info disk = fs::space(path_, unknown);
    // Some network file systems report no capacity at all.
    if (unknown || disk.capacity == 0 || total <= size_ || total - size_ <= disk.available) return;
    throw FileError(path_, ": not enough disk space: ", total - size_, " more bytes are needed and ", disk.available,
                    " are free; HF_HUB_CACHE moves the cache");
  }

  /// Flushes first, so that a power cut cannot leave the final name on unwritten data.
  void publish(const fs::path& destination) {
    if (::fsync(file_.get()) != 0 && errno != EINVAL) fail("write");
    fs::rename(path_, destination);
  }

 private:
  void account(std::string_view bytes) {
    hash_.update(bytes);
    size_ += bytes.size();
  }

  [[noreturn]] void fail(std::string_view action) const {
    throw FileError(path_, ": cannot ", action, ": ", system_message());
  }

  fs::path path_;
  FileDescriptor file_;
  std::uint64_t size_ = 0;
  Sha256 hash_;
};

}  // namespace lamina::hub::detail
