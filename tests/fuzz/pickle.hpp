#pragma once

#include <array>
#include <string_view>

#include <lamina/checkpoint/detail/pytorch/state_dict.hpp>

#include "pytorch.hpp"

namespace lamina::test {

/// The input is a bare pickle, which can change its length as one inside an archive cannot. Each storage that it
/// names is there, if it is small.
inline void fuzz_pickle(std::string_view input) {
  using namespace detail::pytorch;
  const std::filesystem::path origin = "input";
  Cursor cursor{origin, input};
  const Pickle pickle(cursor);
  static const std::array<char, 4096> bytes{};
  Entries entries;
  for (const Value& value : pickle.values()) {
    if (value.kind != Value::Kind::storage) continue;
    const StorageId id(pickle, value);
    if (id.bytes <= std::ssize(bytes)) entries.emplace(id.key, std::string_view(bytes.end() - id.bytes, bytes.end()));
  }
  touch_tensors(StateDictReader({origin, input}, pickle, entries, "", nullptr).read());
}

}  // namespace lamina::test
