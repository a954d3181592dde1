#pragma once

#include <memory>
#include <string_view>

#include <lamina/checkpoint/detail/pytorch/state_dict.hpp>
#include <lamina/checkpoint/pytorch.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/mapped_file.hpp>

namespace lamina {
namespace detail::pytorch {

/// Since PyTorch 1.6: a zip archive, with the pickle in `data.pkl` and each storage in `data/KEY`.
[[gnu::cold]] inline TensorFile read_archive(const Cursor& file, const std::shared_ptr<const Storage>& owner) {
  const Entries entries = read_zip(file);
  const auto order = entries.find("byteorder");
  if (order != entries.end() && order->second != "little") {
    throw FileError(file.origin, ": the byte order is ", shown(order->second),
                    "; lamina reads only little-endian files");
  }
  const auto data = entries.find("data.pkl");
  if (data == entries.end()) throw FileError(file.origin, ": not a PyTorch file; the zip archive has no data.pkl");
  Cursor input{file.origin, data->second};
  return StateDictReader(file, Pickle(input), entries, "data/", owner).read();
}

/// Before that: five pickles, of a magic number, a version, facts of the machine, the object and its storages' keys.
/// Then come the storages in that order, each after its number of elements, and always little-endian.
[[gnu::cold]] inline TensorFile read_stream(const Cursor& file, const std::shared_ptr<const Storage>& owner) {
  Cursor input = file;
  if (Pickle(input).root().text != "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") {
    throw FileError(file.origin, ": not a PyTorch file; it is a pickle that torch.save did not write");
  }
  if (const Index version = Pickle(input).root().number; version != 1001) {
    throw FileError(file.origin, ": the version of the format is ", version, "; expected 1001");
  }
  const Pickle machine(input);
  const Pickle pickle(input);
  const Pickle keys(input);

  // Only the pickle says how wide a storage's elements are. Until its turn comes, an entry has the right length alone.
  Entries entries;
  for (const Value& value : pickle.values()) {
    if (value.kind != Value::Kind::storage) continue;
    const StorageId id(pickle, value);
    entries.emplace(id.key, Cursor(file).take(id.bytes));
  }
  keys.check(keys.root().items.size() == entries.size());
  for (std::size_t at = 0; at < entries.size(); ++at) {
    const auto entry = entries.find(keys.item(keys.root(), at, Value::Kind::text).text);
    keys.check(entry != entries.end() && entry->second.data() == file.rest.data());
    input.take(8);
    entry->second = input.take(entry->second.size());
  }
  if (!input.rest.empty()) {
    throw FileError(file.origin, ": ", input.rest.size(),
                    " bytes follow the last storage; something was appended to it");
  }
  return StateDictReader(file, pickle, entries, "", owner).read();
}

}  // namespace detail::pytorch

LAMINA_BODY TensorFile detail::parse_pytorch(std::string_view content, const std::shared_ptr<const Storage>& storage,
                                             const std::filesystem::path& origin) {
  if (content.starts_with(pytorch::kZipEntryMark)) return pytorch::read_archive({origin, content}, storage);
  const bool pickled = content.size() > 2 && content[0] == '\x80' && content[1] >= 2 && content[1] <= 5;
  if (pickled) return pytorch::read_stream({origin, content}, storage);
  throw FileError(origin, ": not a PyTorch file; ", describe_content(content));
}

LAMINA_BODY TensorFile read_pytorch(const std::filesystem::path& path) {
  const auto file = std::make_shared<const detail::MappedFile>(path);
  return detail::parse_pytorch(file->text(), file, path);
}

}  // namespace lamina
