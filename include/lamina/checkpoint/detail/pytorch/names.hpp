#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <lamina/core/dtype.hpp>

namespace lamina::detail::pytorch {

/// What a Python name stands for.
enum class Role : std::uint8_t {
  ordered_dict,
  tensor,        ///< Called with a storage, an offset, sizes and strides, and perhaps flags after two more.
  typed_tensor,  ///< The same, with a dtype before the flags.
  parameter,     ///< Called with a tensor first.
  from_type,     ///< Called with one of the above, a class, and the arguments for the former.
  tensor_class,
  storage_class,
  dtype
};

/// A Python name that a pickle may use.
struct Name {
  std::string_view module;
  std::string_view name;
  Role role;
  DType dtype = DType::u8;  ///< Of a storage class or a dtype.
};

/// Every name that is allowed. They are labels for the reader: none is looked up or called.
inline constexpr auto kNames = std::to_array<Name>({
    {"collections", "OrderedDict", Role::ordered_dict},
    {"torch._utils", "_rebuild_tensor", Role::tensor},
    {"torch._utils", "_rebuild_tensor_v2", Role::tensor},
    {"torch._utils", "_rebuild_tensor_v3", Role::typed_tensor},
    {"torch._utils", "_rebuild_parameter", Role::parameter},
    {"torch._utils", "_rebuild_parameter_with_state", Role::parameter},
    {"torch._tensor", "_rebuild_from_type_v2", Role::from_type},
    {"torch", "Tensor", Role::tensor_class},
    {"torch", "FloatStorage", Role::storage_class, DType::f32},
    {"torch", "HalfStorage", Role::storage_class, DType::f16},
    {"torch", "BFloat16Storage", Role::storage_class, DType::bf16},
    {"torch", "DoubleStorage", Role::storage_class, DType::f64},
    {"torch", "CharStorage", Role::storage_class, DType::i8},
    {"torch", "ShortStorage", Role::storage_class, DType::i16},
    {"torch", "IntStorage", Role::storage_class, DType::i32},
    {"torch", "LongStorage", Role::storage_class, DType::i64},
    {"torch", "ByteStorage", Role::storage_class, DType::u8},
    {"torch", "BoolStorage", Role::storage_class, DType::boolean},
    {"torch", "ComplexFloatStorage", Role::storage_class, DType::c64},
    {"torch.storage", "UntypedStorage", Role::storage_class, DType::u8},
    {"torch", "uint16", Role::dtype, DType::u16},
    {"torch", "uint32", Role::dtype, DType::u32},
    {"torch", "uint64", Role::dtype, DType::u64},
    {"torch", "float8_e5m2", Role::dtype, DType::f8_e5m2},
    {"torch", "float8_e4m3fn", Role::dtype, DType::f8_e4m3},
    {"torch", "float8_e8m0fnu", Role::dtype, DType::f8_e8m0},
    {"torch", "float8_e4m3fnuz", Role::dtype, DType::f8_e4m3fnuz},
    {"torch", "float8_e5m2fnuz", Role::dtype, DType::f8_e5m2fnuz},
    {"torch", "float4_e2m1fn_x2", Role::dtype, DType::f4},
});

}  // namespace lamina::detail::pytorch
