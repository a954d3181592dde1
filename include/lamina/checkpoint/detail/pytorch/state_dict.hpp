#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <lamina/checkpoint/detail/pytorch/pickle.hpp>
#include <lamina/checkpoint/detail/pytorch/zip.hpp>
#include <lamina/checkpoint/safetensors.hpp>
#include <lamina/core/detail/utf8.hpp>

namespace lamina::detail::pytorch {

inline constexpr std::size_t kMaxKeyBytes = 1024;
inline constexpr std::size_t kMaxRank = 64;
inline constexpr std::size_t kMaxTensors = 200'000;

/// The bytes of one element as PyTorch counts them. It packs two values of F4 into one.
inline Index element_bytes(DType dtype) { return ceil_div(bits_of(dtype), 8); }

/// A block of elements, which any number of tensors may view.
struct StorageId {
  /// From the tuple ("storage", class, key, device, elements).
  [[gnu::cold]] StorageId(const Pickle& pickle, const Value& storage) {
    const Value& id = pickle.item(storage, 0, Value::Kind::sequence);
    pickle.check(pickle.item(id, 0, Value::Kind::text).text == "storage");
    dtype = pickle.name(id, 1, Role::storage_class).dtype;
    key = pickle.item(id, 2, Value::Kind::text).text;
    const Index elements = pickle.item(id, 4, Value::Kind::integer).number;
    pickle.check(key.size() <= kMaxKeyBytes && elements >= 0 && elements >> 56 == 0);
    bytes = elements * element_bytes(dtype);
    // The older format has a sixth field, which has been None since PyTorch 0.4.
    if (id.items.size() > 5) pickle.item(id, 5, Value::Kind::none);
  }

  DType dtype;
  std::string_view key;
  Index bytes;
};

/// Copies a view to row-major order, `run` bytes at a time. Strides are in bytes, for the dimensions outside a run.
inline void copy_strided(const std::byte* from, const Shape& sizes, const Shape& strides, Index run,
                         std::span<std::byte> out) {
  Shape place(strides.size());
  for (Index done = 0; done < std::ssize(out); done += run) {
    std::memcpy(out.data() + done, from, run);
    for (Index axis = std::ssize(strides) - 1; axis >= 0; --axis) {
      if (++place[axis] < sizes[axis]) {
        from += strides[axis];
        break;
      }
      from -= strides[axis] * (sizes[axis] - 1);
      place[axis] = 0;
    }
  }
}

/// Turns the dict of a pickle into tensors over the file's storages.
class StateDictReader {
 public:
  /// A storage is the entry named `folder` and then its key.
  StateDictReader(const Cursor& file, const Pickle& pickle, const Entries& entries, std::string_view folder,
                  const std::shared_ptr<const Storage>& owner)
      : origin_(file.origin),
        pickle_(pickle),
        entries_(entries),
        folder_(folder),
        owner_(owner),
        copy_budget_(2 * std::ssize(file.rest) + (1 << 20)) {}

  [[gnu::cold]] TensorFile read() {
    const Value& dict = state_dict();
    if (dict.items.size() / 2 > kMaxTensors) {
      throw FileError(origin_, ": the state dict is beyond the limit of ", kMaxTensors, " tensors");
    }
    TensorFile file;
    for (std::size_t at = 0; at < dict.items.size(); at += 2) {
      const Value& key = pickle_.item(dict, at);
      if (key.kind != Kind::text) throw FileError(origin_, ": a key of the state dict is not a string");
      key_ = key.text;
      check(key_.size() <= kMaxKeyBytes, "is beyond the limit of 1024 bytes for a key");
      for (std::string_view rest = key_; !rest.empty(); rest.remove_prefix(first_char(rest).size)) {
        check(first_char(rest).kind == Utf8Char::Kind::whole, "is not valid UTF-8");
      }
      check(file.tensors.emplace(std::string(key_), tensor(pickle_.item(dict, at + 1))).second, "appears twice");
    }
    return file;
  }

 private:
  using Kind = Value::Kind;

  [[gnu::cold, gnu::noinline]] void check(bool holds, const char* otherwise) const {
    if (!holds) throw FileError(origin_, ": ", shown(key_), " ", otherwise);
  }

  /// Trainers such as Lightning keep the weights under `state_dict`, beside the optimiser's state.
  const Value& state_dict() const {
    const Value& root = pickle_.root();
    if (root.kind != Kind::dict) throw FileError(origin_, ": expected a state dict, which maps keys to tensors");
    for (std::size_t at = 0; at < root.items.size(); at += 2) {
      const Value& inner = pickle_.item(root, at + 1);
      if (pickle_.item(root, at).text == "state_dict" && inner.kind == Kind::dict) return inner;
    }
    return root;
  }

  [[gnu::cold]] StoredTensor tensor(const Value& value) {
    check(value.kind == Kind::call, "is not a tensor; expected only tensors, at the top or under \"state_dict\"");
    const Value* arguments = &pickle_.item(value, 1);
    Role role = kNames[pickle_.item(value, 0).number].role;
    if (role == Role::parameter) {
      const Value& data = pickle_.item(*arguments, 0, Kind::call);
      role = kNames[pickle_.item(data, 0).number].role;
      arguments = &pickle_.item(data, 1);
    }
    if (role == Role::from_type) {
      role = kNames[pickle_.item(*arguments, 0, Kind::name).number].role;
      pickle_.name(*arguments, 1, Role::tensor_class);
      arguments = &pickle_.item(*arguments, 2, Kind::sequence);
    }
    pickle_.check(role == Role::tensor || role == Role::typed_tensor);
    const std::size_t flags = role == Role::tensor ? 6 : 7;
    check(arguments->items.size() <= flags || pickle_.item(*arguments, flags).items.empty(),
          "is marked as negated or conjugated, which lamina does not implement");
    const StorageId id(pickle_, pickle_.item(*arguments, 0, Kind::storage));
    const auto entry = entries_.find(concat(folder_, id.key));
    check(entry != entries_.end(), "has its values in a storage that the file lacks");
    check(std::ssize(entry->second) == id.bytes, "has its values in a storage of another size than the pickle says");
    const DType dtype = role == Role::tensor ? id.dtype : pickle_.name(*arguments, 6, Role::dtype).dtype;
    return view(std::as_bytes(std::span(entry->second)), pickle_.item(*arguments, 1, Kind::integer).number,
                {dtype, sizes(*arguments, 2)}, sizes(*arguments, 3));
  }

  [[gnu::cold, gnu::noinline]] Shape sizes(const Value& arguments, std::size_t place) const {
    const Value& tuple = pickle_.item(arguments, place, Kind::sequence);
    check(tuple.items.size() <= kMaxRank, "is beyond the limit of 64 dimensions");
    Shape numbers(tuple.items.size());
    for (std::size_t at = 0; at < numbers.size(); ++at) {
      numbers[at] = pickle_.item(tuple, at, Kind::integer).number;
      check(numbers[at] >= 0 && numbers[at] >> 56 == 0, "has a negative or enormous size or stride");
    }
    return numbers;
  }

  /// In place if the view is row-major, and else a copy. The offset and the strides count elements.
  [[gnu::cold]] StoredTensor view(std::span<const std::byte> storage, Index offset, TensorInfo info, Shape strides) {
    const Shape sizes = info.shape;
    pickle_.check(strides.size() == sizes.size() && (info.dtype != DType::f4 || !sizes.empty()));
    if (info.dtype == DType::f4) info.shape.back() *= 2;
    for (const Index size : sizes) {
      if (size == 0) return {info, std::span<const std::byte>(), nullptr};
    }
    const Index width = element_bytes(info.dtype);
    const Index stored = std::ssize(storage) / width;
    constexpr const char* outside = "reaches outside its storage";
    check(offset >= 0 && offset < stored, outside);
    Index last = offset;
    Index bytes = width;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      check(sizes[axis] == 1 || strides[axis] <= (stored - 1 - last) / (sizes[axis] - 1), outside);
      check(sizes[axis] <= (Index{1} << 55) / bytes, "is too large");
      last += (sizes[axis] - 1) * strides[axis];
      bytes *= sizes[axis];
      strides[axis] *= width;
    }
    const auto viewed = storage.subspan(offset * width, (last + 1 - offset) * width);

    // The inner dimensions that are already in order make one run of bytes.
    Index run = width;
    for (; !strides.empty() && (sizes[strides.size() - 1] == 1 || strides.back() == run); strides.pop_back()) {
      run *= sizes[strides.size() - 1];
    }
    if (strides.empty()) return {info, viewed, owner_};
    check(bytes <= copy_budget_,
          "repeats its values: row-major copies of the views would take more than twice the file's size and 1 MiB");
    copy_budget_ -= bytes;
    return {info, [&](std::span<std::byte> out) {
              copy_strided(viewed.data(), sizes, strides, run, out);
              if (owner_) owner_->release(viewed);
            }};
  }

  const std::filesystem::path& origin_;
  const Pickle& pickle_;
  const Entries& entries_;
  std::string_view folder_;
  const std::shared_ptr<const Storage>& owner_;
  Index copy_budget_;
  std::string_view key_;  // The one being read.
};

}  // namespace lamina::detail::pytorch
