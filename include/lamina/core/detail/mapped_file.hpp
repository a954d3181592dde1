#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <lamina/core/error.hpp>
#include <lamina/core/storage.hpp>

namespace lamina::detail {

inline std::string system_message(int code = errno) { return std::generic_category().message(code); }

/// Closes a file descriptor when it goes out of scope.
class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor) : descriptor_(descriptor) {}
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

/// A whole file, mapped read-only.
class MappedFile : public Storage {
 public:
  explicit MappedFile(const std::filesystem::path& path) {
    // O_NONBLOCK, so that a named pipe is refused below instead of waiting for a writer.
    const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (file.get() < 0 || ::fstat(file.get(), &status) != 0) throw FileError(path, ": cannot open: ", why_not(path));
    if (!S_ISREG(status.st_mode)) throw FileError(path, ": not a regular file");
    size_ = static_cast<std::size_t>(status.st_size);
    if (size_ == 0) return;
    data_ = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (data_ == MAP_FAILED) throw ResourceError(path, ": cannot map ", size_, " bytes: ", system_message());
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() override {
    if (size_ != 0) ::munmap(data_, size_);
  }

  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(data_), size_}; }
  std::string_view text() const { return {static_cast<const char*>(data_), size_}; }

  /// Takes the pages under `part` out of the process's resident set. They are read again if touched.
  void release(std::span<const std::byte> part) const override {
    const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
    const auto offset = static_cast<std::size_t>(part.data() - bytes().data());
    ::madvise(static_cast<std::byte*>(data_) + offset / page * page, part.size() + offset % page, MADV_DONTNEED);
  }

 private:
  /// A snapshot that was copied out of the Hugging Face cache is a folder of links to nothing.
  static std::string why_not(const std::filesystem::path& path, int code = errno) {
    std::error_code not_a_link;
    const std::filesystem::path target = std::filesystem::read_symlink(path, not_a_link);
    if (code != ENOENT || not_a_link) return system_message(code);
    return concat("it is a link to ", target, ", which does not exist; copy a cached folder with `cp -rL`");
  }

  void* data_ = nullptr;
  std::size_t size_ = 0;
};

/// What a file that failed to parse seems to be instead, as the end of an error message.
inline std::string describe_content(std::string_view content) {
  if (content.empty()) return "the file is empty";
  if (content.starts_with("version https://git-lfs")) return "it is a Git LFS pointer; run `git lfs pull` to fetch it";
  std::string shown;
  for (const char byte : content.substr(0, 40)) shown += byte >= ' ' && byte <= '~' ? byte : '.';
  return concat("it starts with \"", shown, content.starts_with('<') ? "\", like a saved error page" : "\"");
}

}  // namespace lamina::detail
