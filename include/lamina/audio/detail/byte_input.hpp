#pragma once

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <lamina/audio/raw_pcm.hpp>
#include <lamina/core/detail/mapped_file.hpp>
#include <lamina/core/detail/output_file.hpp>
#include <lamina/core/types.hpp>

namespace lamina::detail {

/// The bytes of a file or a pipe. The start of a pipe can be kept, so that a probe and then a decoder both read it.
/// C libraries call the reads, so a failure is only noted there, and check() throws it.
class ByteInput {
 public:
  static constexpr Index most_kept = Index{32} << 20;
  static constexpr Index most_spooled = Index{2} << 30;

  explicit ByteInput(const std::filesystem::path& path)
      : name_(path.string()), descriptor_(owned_.emplace(::open(path.c_str(), O_RDONLY | O_CLOEXEC)).get()) {
    if (descriptor_ < 0) fail("cannot open: ", system_message());
    measure();
  }

  /// Reads that very descriptor, from where it stands, so the caller can end the input with dup2().
  explicit ByteInput(RawPcm input) : name_(std::move(input.name)), descriptor_(input.descriptor) { measure(); }

  const std::string& name() const { return name_; }
  int descriptor() const { return descriptor_; }
  /// Only a regular file has a size.
  std::optional<Index> size() const { return size_; }
  Index position() const { return position_; }
  /// Whether the last read found the end.
  bool ended() const { return ended_; }
  bool keeps() const { return keeps_; }

  /// Whether the descriptor is a pipe or a device by now, or the copy of one, which may end at any byte.
  bool live() const {
    struct stat status{};
    return spooled_ || (::fstat(descriptor_, &status) == 0 && !S_ISREG(status.st_mode));
  }

  /// Turned on before the first read, and off once a decoder is chosen.
  void keep(bool keeps) { keeps_ = keeps && !size_; }

  /// A pipe has bytes only where they were kept and where it stands. Elsewhere a read gives none.
  void seek(Index position) { position_ = position; }

  /// Waits for one byte at most. Zero means the end or a failure.
  std::size_t read_some(std::span<char> bytes) {
    if (bytes.empty() || position_ < 0) return 0;
    if (position_ < std::ssize(kept_)) {
      const std::size_t count = kept_.copy(bytes.data(), bytes.size(), position_);
      position_ += static_cast<Index>(count);
      return count;
    }
    if (position_ != reached_) {
      if (size_ && position_ >= *size_) ended_ = true;
      if (!size_ || position_ >= *size_) return 0;
      if (::lseek(descriptor_, origin_ + position_, SEEK_SET) < 0) return note_failure();
      reached_ = position_;
    }
    ssize_t count = 0;
    do count = ::read(descriptor_, bytes.data(), bytes.size());
    while (count < 0 && may_retry());
    if (count < 0) return note_failure();
    keeps_ = keeps_ && reached_ + count <= most_kept;
    if (keeps_) kept_.append(bytes.data(), count);
    ended_ = count == 0;
    reached_ = position_ += count;
    return count;
  }

  /// Fills `bytes`, except at the end.
  std::size_t read(std::span<char> bytes) {
    std::size_t filled = 0;
    while (const std::size_t count = read_some(bytes.subspan(filled))) filled += count;
    return filled;
  }

  /// Leaves the position as it is.
  std::string bytes_at(Index offset, std::size_t count) {
    std::string bytes(count, '\0');
    const Index resume = std::exchange(position_, offset);
    bytes.resize(read(bytes));
    position_ = resume;
    check();
    return bytes;
  }

  /// Whether bytes or the end can be read within `patience`.
  bool arrives_within(std::chrono::milliseconds patience) const {
    if (position_ < std::ssize(kept_)) return true;
    pollfd wanted{descriptor_, POLLIN, 0};
    return ::poll(&wanted, 1, static_cast<int>(std::max<Index>(0, patience.count()))) > 0;
  }

  /// Copies a kept pipe into a nameless temporary file, which is read from then on.
  void spool() {
    std::error_code error;
    std::string path = (std::filesystem::temp_directory_path(error) / "lamina-XXXXXX").string();
    const int copy = error ? -1 : spooled_.emplace(::mkostemp(path.data(), O_CLOEXEC)).get();
    if (copy < 0) fail("cannot make a temporary copy: ", error ? error.message() : system_message());
    ::unlink(path.c_str());
    keep(false);
    seek(0);
    std::vector<char> block(1 << 16);
    while (const std::size_t count = read_some(block)) {
      if (position_ > most_spooled) {
        fail("this format cannot be streamed, since its index or size may come last, and the pipe carries more than ",
             most_spooled >> 30, " GiB; give the file's path");
      }
      if (!write_all(copy, std::as_bytes(std::span(block).first(count)))) {
        fail("cannot make a temporary copy: ", system_message());
      }
    }
    check();
    descriptor_ = copy;
    size_ = std::exchange(position_, 0);
    kept_.clear();
  }

  void check() const {
    if (failure_ != 0) fail("cannot read: ", system_message(failure_));
  }

  /// Throws a FileError that names the input. A failed read is the cause of whatever follows it, so it goes first.
  template <class Kind = FileError, class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    if (failure_ != 0) throw FileError(name_, ": cannot read: ", system_message(failure_));
    throw Kind(name_, ": ", parts...);
  }

 private:
  void measure() {
    struct stat status{};
    if (::fstat(descriptor_, &status) != 0) return;  // The first read reports it.
    if (S_ISDIR(status.st_mode)) fail("it is a folder, not an audio file");
    if (!S_ISREG(status.st_mode)) return;
    origin_ = ::lseek(descriptor_, 0, SEEK_CUR);
    size_ = std::max<Index>(0, status.st_size - origin_);
  }

  /// Waits if a read has failed only because the descriptor does not block. A signal's handler may have replaced the
  /// descriptor, so a signal leads to another read.
  bool may_retry() const {
    pollfd wanted{descriptor_, POLLIN, 0};
    return (errno == EAGAIN && ::poll(&wanted, 1, -1) >= 0) || errno == EINTR;
  }

  std::size_t note_failure() {
    failure_ = errno;
    return 0;
  }

  std::string name_;
  std::optional<FileDescriptor> owned_, spooled_;
  int descriptor_;
  std::optional<Index> size_;
  Index origin_ = 0;
  Index position_ = 0;
  Index reached_ = 0;  // Where the descriptor stands.
  std::string kept_;
  int failure_ = 0;
  bool keeps_ = false;
  bool ended_ = false;
};

}  // namespace lamina::detail
