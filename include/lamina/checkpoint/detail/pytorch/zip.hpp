#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string_view>

#include <lamina/checkpoint/detail/pytorch/cursor.hpp>

namespace lamina::detail::pytorch {

inline constexpr std::string_view kZipEntryMark = "PK\3\4";
inline constexpr std::uint64_t kMaxZipEntries = 1'000'000;

/// Parts of a file, by name.
using Entries = std::map<std::string_view, std::string_view>;

/// The record that starts with `mark`, `offset` bytes into the file.
[[gnu::cold]] inline Cursor zip_record(const Cursor& file, std::uint64_t offset, std::string_view mark) {
  Cursor record = file.at(offset);
  if (!record.rest.starts_with(mark)) throw FileError(file.origin, ": the zip archive is damaged at byte ", offset);
  return record;
}

/// Where the central directory starts, and how many entries it has.
struct ZipDirectory {
  std::uint64_t offset;
  std::uint64_t count;
};

[[gnu::cold]] inline ZipDirectory find_zip_directory(const Cursor& file) {
  // The last record has 22 bytes and a comment of up to 65535.
  const std::size_t tail = file.rest.size() - std::min<std::size_t>(file.rest.size(), 22 + 0xFFFF);
  const std::size_t found = file.rest.substr(tail).rfind("PK\5\6");
  if (found == std::string_view::npos) {
    throw FileError(file.origin, ": the zip archive has no directory at its end; was the download cut off?");
  }
  const std::size_t end = tail + found;
  // In zip64, the 20 bytes before it point to a record with wider fields.
  if (end < 20 || !file.at(end - 20).rest.starts_with("PK\6\7")) {
    return {file.at(end + 16).number(4), file.at(end + 10).number(2)};
  }
  const Cursor wide = zip_record(file, file.at(end - 12).number(8), "PK\6\6");
  return {wide.at(48).number(8), wide.at(32).number(8)};
}

/// The zip64 field among an entry's extra ones, or an empty cursor.
[[gnu::cold]] inline Cursor zip64_field(Cursor extra) {
  while (extra.rest.size() >= 4) {
    const std::uint64_t kind = extra.number(2);
    const std::string_view field = extra.take(extra.number(2));
    if (kind == 1) return {extra.origin, field};
  }
  return {extra.origin, {}};
}

/// The entries of a zip archive, in place. PyTorch puts them all in one folder, which is left out of their names.
/// Checksums are not compared, as that would read every weight.
[[gnu::cold]] inline Entries read_zip(const Cursor& file) {
  auto [offset, count] = find_zip_directory(file);
  if (count > kMaxZipEntries) {
    throw FileError(file.origin, ": the zip archive is beyond the limit of ", kMaxZipEntries, " entries");
  }
  Entries entries;
  for (; count > 0; --count) {
    const Cursor record = zip_record(file, offset, "PK\1\2");
    Cursor tail = record.at(46);
    const std::string_view name = tail.take(record.at(28).number(2));
    Cursor wide = zip64_field({file.origin, tail.take(record.at(30).number(2))});
    tail.take(record.at(32).number(2));  // A comment.
    offset = file.rest.size() - tail.rest.size();
    if (name.ends_with('/')) continue;
    if (record.at(10).number(2) != 0 || (record.at(8).number(2) & 1) != 0) {
      throw FileError(file.origin, ": ", shown(name),
                      " is compressed or encrypted in the zip archive, so this is not a file as torch.save writes it");
    }
    // Each of these that is too large for its field is in the zip64 field, in this order.
    const auto widened = [&](std::uint64_t place) {
      const std::uint64_t narrow = record.at(place).number(4);
      return narrow == 0xFFFFFFFF ? wide.number(8) : narrow;
    };
    const std::uint64_t size = widened(24);
    widened(20);  // The compressed size.
    const Cursor local = zip_record(file, widened(42), kZipEntryMark);
    const std::string_view content = local.at(30 + local.at(26).number(2) + local.at(28).number(2)).take(size);
    if (!entries.emplace(name.substr(name.find('/') + 1), content).second) {
      throw FileError(file.origin, ": ", shown(name), " appears twice in the zip archive");
    }
  }
  return entries;
}

}  // namespace lamina::detail::pytorch
