#pragma once

#include <utility>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/generate/detail/json/token_index.hpp>
#include <lamina/generate/token_bytes.hpp>

namespace lamina {

LAMINA_BODY TokenBytes::TokenBytes(std::vector<std::string> bytes_by_id)
    : index_(std::make_shared<const detail::json::TokenIndex>(std::move(bytes_by_id))) {}

}  // namespace lamina
