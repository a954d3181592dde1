#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/checkpoint/safetensors.hpp>
#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/mapped_file.hpp>
#include <lamina/core/detail/output_file.hpp>
#include <lamina/core/detail/owned_bytes.hpp>

namespace lamina {
namespace detail {

inline constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;
inline constexpr std::string_view kMetadataKey = "__metadata__";

/// Parses and checks the bytes of a safetensors file.
class SafetensorsReader {
 public:
  SafetensorsReader(std::filesystem::path path, std::span<const std::byte> bytes)
      : path_(std::move(path)), bytes_(bytes) {}

  TensorFile read(const std::shared_ptr<const Storage>& storage) {
    const std::string_view text = header_text();
    MemberOrder order;
    const Json header = parse_json(text, path_, &order);
    if (!header.is_object()) throw FileError(path_, ": the header is not a JSON object");
    std::set<std::string> seen;
    for (const std::string& key : order.at(&members_of(header))) {
      if (!seen.insert(key).second) throw FileError(path_, ": the key ", key, " appears twice");
    }
    TensorFile file;
    std::vector<Entry> entries;
    for (const auto& [key, value] : members_of(header)) {
      if (key == kMetadataKey) {
        file.metadata = metadata(value);
      } else {
        entries.push_back(entry(key, value));
      }
    }
    const auto data = bytes_.subspan(8 + text.size());
    check_layout(entries, std::ssize(data));
    for (const Entry& at : entries) {
      file.tensors.emplace(at.key, StoredTensor(at.info, data.subspan(at.begin, at.end - at.begin), storage));
    }
    return file;
  }

 private:
  struct Entry {
    std::string key;
    TensorInfo info;
    Index begin;
    Index end;
  };

  std::string_view header_text() const {
    const std::string_view all(reinterpret_cast<const char*>(bytes_.data()), bytes_.size());
    std::uint64_t size = kMaxHeaderBytes + 1;
    if (all.size() >= 8) std::memcpy(&size, all.data(), 8);
    if (size > kMaxHeaderBytes) {
      throw FileError(path_, ": not a safetensors file, or its header is beyond the limit of ", kMaxHeaderBytes,
                      " bytes; ", describe_content(all));
    }
    if (size > all.size() - 8) {
      throw FileError(path_, ": the file has ", all.size(), " bytes and its header alone needs ", size + 8,
                      "; was the download cut off?");
    }
    return all.substr(8, size);
  }

  StringMap metadata(const Json& value) const {
    const auto refuse = [&] { throw FileError(path_, ": ", kMetadataKey, " must map strings to strings"); };
    StringMap strings;
    if (value.is_null()) return strings;
    if (!value.is_object()) refuse();
    for (const auto& [key, item] : members_of(value)) {
      if (!item.is_string()) refuse();
      strings[key] = *item.get_ptr<const std::string*>();
    }
    return strings;
  }

  Shape sizes(const std::string& key, const Json& value, const char* field) const {
    const auto refuse = [&] { throw FileError(path_, ": ", key, " needs \"", field, "\", a list of sizes"); };
    const Json* list = find_member(value, field);
    if (list == nullptr || !list->is_array()) refuse();
    Shape numbers;
    for (const Json& item : *list->get_ptr<const Json::array_t*>()) {
      const auto* size = item.get_ptr<const Json::number_unsigned_t*>();
      if (size == nullptr || *size >> 62 != 0) refuse();
      numbers.push_back(static_cast<Index>(*size));
    }
    return numbers;
  }

  Entry entry(const std::string& key, const Json& value) const {
    const Json* name = find_member(value, "dtype");
    const auto dtype =
        name != nullptr && name->is_string() ? dtype_named(*name->get_ptr<const std::string*>()) : std::nullopt;
    if (!dtype) throw FileError(path_, ": ", key, " has the unknown dtype ", name != nullptr ? name->dump() : "null");
    const TensorInfo info{*dtype, sizes(key, value, "shape")};
    const Shape offsets = sizes(key, value, "data_offsets");
    if (offsets.size() != 2) throw FileError(path_, ": ", key, " needs two data_offsets");
    Index bits = 0;
    try {
      bits = info.size() * bits_of(*dtype);
    } catch (const InputError& error) {
      throw FileError(path_, ": ", key, " is too large: ", error.what());
    }
    if (bits % 8 != 0 || bits / 8 != offsets[1] - offsets[0]) {
      throw FileError(path_, ": ", key, " is ", name_of(*dtype), " ", describe(info.shape),
                      ", which does not fill its ", offsets[1] - offsets[0], " bytes");
    }
    return {key, info, offsets[0], offsets[1]};
  }

  void check_layout(const std::vector<Entry>& entries, Index data_bytes) const {
    std::multimap<std::pair<Index, Index>, const Entry*> in_order;
    for (const Entry& at : entries) in_order.emplace(std::pair(at.begin, at.end), &at);
    Index end = 0;
    for (const auto& [range, at] : in_order) {
      if (at->begin != end) {
        throw FileError(path_, ": ", at->key, " starts at byte ", at->begin, " of the data, not ", end,
                        at->begin < end ? "; tensors overlap" : "; the data has a hole");
      }
      end = at->end;
    }
    if (end != data_bytes) {
      throw FileError(path_, ": the file has ", bytes_.size(), " bytes and its header describes ",
                      std::ssize(bytes_) - data_bytes + end,
                      end > data_bytes ? "; was the download cut off?" : "; something was appended to it");
    }
  }

  std::filesystem::path path_;
  std::span<const std::byte> bytes_;
};

/// Widest dtypes first, after a padded header, so that every tensor is aligned.
LAMINA_BODY void write_safetensors(const OutputFile& out, const TensorFile& file) {
  const auto list_of = [](const Shape& numbers) {
    Json list(Json::value_t::array);
    for (const Index number : numbers) list.get_ptr<Json::array_t*>()->emplace_back() = number;
    return list;
  };
  Json header(Json::value_t::object);
  for (const auto& [key, value] : file.metadata) header[std::string(kMetadataKey)][key] = value;
  std::multimap<int, const TensorMap::value_type*> in_order;
  for (const auto& named : file.tensors) in_order.emplace(-bits_of(named.second.dtype()), &named);
  Index end = 0;
  for (const auto& [width, named] : in_order) {
    const auto& [key, tensor] = *named;
    if (key == kMetadataKey) throw InputError("a tensor cannot be called ", key);
    const Index begin = std::exchange(end, end + tensor.info().bytes());
    Json& entry = header[key];
    entry["dtype"] = std::string(name_of(tensor.dtype()));
    entry["shape"] = list_of(tensor.shape());
    entry["data_offsets"] = list_of({begin, end});
  }
  std::string text = header.dump(-1, ' ', false, Json::error_handler_t::replace);
  text.resize(round_up(std::ssize(text), 8), ' ');
  const std::uint64_t size = text.size();
  out.write(std::as_bytes(std::span(&size, 1)));
  out.write(text);
  for (const auto& [width, named] : in_order) out.write(named->second.bytes());
}

}  // namespace detail

LAMINA_BODY TensorFile read_safetensors(const std::filesystem::path& path) {
  const auto file = std::make_shared<const detail::MappedFile>(path);
  return detail::SafetensorsReader(path, file->bytes()).read(file);
}

LAMINA_BODY TensorFile parse_safetensors(std::span<const std::byte> bytes, const std::filesystem::path& origin) {
  const auto copy = std::make_shared<detail::OwnedBytes>(std::ssize(bytes));
  HostMemory::copy(copy->bytes.data(), bytes.data(), bytes.size());
  return detail::SafetensorsReader(origin, copy->bytes.span()).read(copy);
}

LAMINA_BODY void write_safetensors(const std::filesystem::path& path, const TensorFile& file) {
  detail::OutputFile out(path);
  detail::write_safetensors(out, file);
  out.commit();
}

}  // namespace lamina
