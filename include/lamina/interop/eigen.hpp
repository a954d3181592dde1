#pragma once

#include <type_traits>

#include <Eigen/Core>

#include <lamina/core/tensor.hpp>

namespace lamina {

/// A host view as a row-major Eigen matrix, without a copy.
template <class T>
auto as_eigen(HostView<T> view) {
  using Plain = Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Mapped = std::conditional_t<std::is_const_v<T>, const Plain, Plain>;
  return Eigen::Map<Mapped, Eigen::Unaligned, Eigen::OuterStride<>>(view.data(), view.rows(), view.cols(),
                                                                    view.stride());
}

/// A row-major Eigen matrix, map or block as a host view, without a copy. A column vector has one value a row.
template <class Dense>
  requires(Dense::IsRowMajor != 0 || Dense::ColsAtCompileTime == 1)
auto as_view(Dense& dense) {
  if (dense.cols() > 1 && dense.colStride() != 1) throw InputError("a view needs the values of a row side by side");
  return HostView<std::remove_pointer_t<decltype(dense.data())>>(dense.data(), dense.rows(), dense.cols(),
                                                                 dense.rowStride());
}

}  // namespace lamina
