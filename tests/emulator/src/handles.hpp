#pragma once

#include <map>
#include <memory>
#include <utility>

#include "device.hpp"

namespace lamina::emulator {

/// The live objects of one kind, so that a stale handle is refused. Pending work may keep a destroyed object alive.
template <class T>
class Handles {
 public:
  static T* create(T value = {}) {
    auto object = std::make_shared<T>(std::move(value));
    return live().emplace(object.get(), object).first->first;
  }

  static const std::shared_ptr<T>& get(T* handle) {
    require(live().contains(handle), cudaErrorInvalidResourceHandle);
    return live().at(handle);
  }

  static void destroy(T* handle) { require(live().erase(handle) == 1, cudaErrorInvalidResourceHandle); }

 private:
  static auto& live() { return immortal<std::map<T*, std::shared_ptr<T>>>(); }
};

}  // namespace lamina::emulator
