#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include <lamina/checkpoint/npy.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/mapped_file.hpp>

namespace lamina {
namespace detail {

/// Parses and checks the bytes of a .npy file of version 1, 2 or 3, whose header is a Python dictionary.
class NpyReader {
 public:
  static constexpr std::size_t kMaxHeaderBytes = 65535;
  static constexpr std::size_t kMaxRank = 64;

  NpyReader(std::filesystem::path origin, std::string_view content) : origin_(std::move(origin)) {
    split(content);
    expect('{');
    while (!take('}')) {
      read_field();
      if (!take(',') && !header_.starts_with('}')) malformed("a comma");
    }
    if (!dtype_ || !shape_ || !fortran_order_) fail("the header needs descr, fortran_order and shape");
  }

  /// The data is known to be there before anything is allocated for it.
  StoredTensor tensor() const {
    const TensorInfo info{*dtype_, *shape_};
    const Index width = bits_of(info.dtype) / 8;
    Index bytes = std::ranges::count(info.shape, 0) == 0 ? width : 0;
    for (const Index size : info.shape)
      bytes = bytes != 0 && size > std::ssize(data_) / bytes ? kTooMany : bytes * size;
    if (bytes != std::ssize(data_)) {
      fail(name_of(info.dtype), " ", describe(info.shape), " does not match the ", data_.size(), " bytes of data",
           bytes > std::ssize(data_) ? "; was the file cut off?" : "; something was appended to it");
    }
    return {info, [&](std::span<std::byte> out) {
              for (Index at = 0; at * width < bytes; ++at) {
                std::byte* element = out.data() + at * width;
                std::memcpy(element, data_.data() + stored_place(at, bytes / width) * width, width);
                if (big_endian_) std::reverse(element, element + width);
              }
            }};
  }

 private:
  static constexpr Index kTooMany = Index{1} << 62;

  [[noreturn]] void fail(const auto&... reason) const { throw FileError(origin_, ": ", reason...); }
  [[noreturn]] void malformed(std::string_view wanted) const {
    fail("the .npy header is malformed: expected ", wanted, header_.empty() ? " at its end" : " where ",
         header_.empty() ? "" : describe_content(header_));
  }

  void split(std::string_view content) {
    if (content.starts_with("PK")) fail("a zip archive, such as a .npz or a PyTorch file; save it with numpy.save");
    if (!content.starts_with(kNpyMagic)) fail("not a .npy file; ", describe_content(content));
    if (content.size() < 12) fail("the header is incomplete; was the file cut off?");
    const int version = static_cast<unsigned char>(content[6]);
    if (version < 1 || version > 3) fail("the .npy version is ", version, "; expected 1 to 3");
    const std::size_t start = version == 1 ? 10 : 12;
    std::uint32_t size = 0;
    std::memcpy(&size, content.data() + 8, start - 8);
    if (size > kMaxHeaderBytes) fail("the header is beyond the limit of ", kMaxHeaderBytes, " bytes");
    if (size > content.size() - start) fail("the header is incomplete; was the file cut off?");
    header_ = content.substr(start, size);
    data_ = content.substr(start + size);
  }

  void skip_spaces() { header_.remove_prefix(std::min(header_.find_first_not_of(" \t\r\n"), header_.size())); }

  bool take(std::string_view word) {
    skip_spaces();
    if (!header_.starts_with(word)) return false;
    header_.remove_prefix(word.size());
    return true;
  }
  bool take(char mark) { return take(std::string_view(&mark, 1)); }
  void expect(char mark) {
    if (!take(mark)) malformed(concat('"', mark, '"'));
  }

  std::string_view quoted() {
    const char quote = take('\'') ? '\'' : take('"') ? '"' : '\0';
    const std::size_t end = header_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) malformed("a string");
    return std::exchange(header_, header_.substr(end + 1)).substr(0, end);
  }

  void read_field() {
    const std::string_view name = quoted();
    expect(':');
    if (name == "descr") return read_dtype();
    if (name == "shape") return read_shape();
    if (name != "fortran_order") fail("the header has an unknown field; ", describe_content(name));
    fortran_order_ = take("True");
    if (!*fortran_order_ && !take("False")) malformed("True or False");
  }

  /// As "<f4": the byte order, the kind and the bytes of an element.
  void read_dtype() {
    if (take('[')) fail("the array has named fields; expected plain numbers");
    const std::string_view descr = quoted();
    big_endian_ = descr.starts_with('>');
    const std::string_view code = descr.substr(descr.find_first_of("<>=|") == 0 ? 1 : 0);
    dtype_ = code == "b1" ? std::optional(DType::boolean) : std::nullopt;
    if (code.size() == 2 && code.find_first_of("fiu") == 0)
      dtype_ = dtype_named(concat(static_cast<char>(code[0] - 'a' + 'A'), 8 * (code[1] - '0')));
    if (code.starts_with('O')) fail("the array holds pickled objects; expected plain numbers");
    if (!dtype_) fail("the dtype is not a float, an integer or a boolean; ", describe_content(descr));
  }

  void read_shape() {
    expect('(');
    shape_.emplace();
    while (!take(')')) {
      Index size = -1;
      const char* end = std::from_chars(header_.data(), header_.data() + header_.size(), size).ptr;
      if (size < 0) malformed("a size");
      if (shape_->size() == kMaxRank) fail("the array has more than ", kMaxRank, " dimensions");
      shape_->push_back(size);
      header_.remove_prefix(end - header_.data());
      take('L');  // Python 2's long integers.
      if (!take(',') && !header_.starts_with(')')) malformed("a comma");
    }
  }

  /// Where the file has the element that row-major order has at `place`, out of `count`.
  Index stored_place(Index place, Index count) const {
    if (!*fortran_order_) return place;
    Index stored = 0;
    for (auto size = shape_->rbegin(); size != shape_->rend(); place /= *size++) {
      count /= *size;
      stored += place % *size * count;
    }
    return stored;
  }

  std::filesystem::path origin_;
  std::string_view header_;  // What is still to be parsed.
  std::string_view data_;
  std::optional<DType> dtype_;
  std::optional<Shape> shape_;
  std::optional<bool> fortran_order_;
  bool big_endian_ = false;
};

template <class T>
std::vector<double> widened(const StoredTensor& tensor) {
  std::vector<T> values(tensor.size());
  HostMemory::copy(values.data(), tensor.bytes().data(), tensor.bytes().size());
  return {values.begin(), values.end()};
}

}  // namespace detail

LAMINA_BODY StoredTensor parse_npy(std::span<const std::byte> bytes, const std::filesystem::path& origin) {
  return detail::NpyReader(origin, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}).tensor();
}

LAMINA_BODY StoredTensor read_npy(const std::filesystem::path& path) {
  return parse_npy(detail::MappedFile(path).bytes(), path);
}

LAMINA_BODY std::vector<double> to_doubles(const StoredTensor& tensor) {
  switch (tensor.dtype()) {
    case DType::f64:
      return detail::widened<double>(tensor);
    case DType::i8:
      return detail::widened<std::int8_t>(tensor);
    case DType::i16:
      return detail::widened<std::int16_t>(tensor);
    case DType::i32:
      return detail::widened<std::int32_t>(tensor);
    case DType::i64:
      return detail::widened<std::int64_t>(tensor);
    case DType::boolean:
    case DType::u8:
      return detail::widened<std::uint8_t>(tensor);
    case DType::u16:
      return detail::widened<std::uint16_t>(tensor);
    case DType::u32:
      return detail::widened<std::uint32_t>(tensor);
    case DType::u64:
      return detail::widened<std::uint64_t>(tensor);
    default:
      const std::vector<float> values = tensor.floats();
      return {values.begin(), values.end()};
  }
}

}  // namespace lamina
