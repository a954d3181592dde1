// Only compiled, by test_lifetimes.py: clang must warn on each line that is marked, and on no other.
#include <span>
#include <utility>

#include <lamina/core/tensor.hpp>

namespace lamina::test {

struct B {
  using Memory = HostMemory;
};

Tensor<B> layer(View<B> x);
const Tensor<B>& kept();
Parameter<B> shared_bias();
void use(auto&&... /*values*/) {}

void results_that_die(View<B> x) {
  View<B> whole = layer(x);                        // dangles
  MutableView<B> writable = layer(x);              // dangles
  auto viewed = layer(x).view();                   // dangles
  auto rows = layer(x).slice_rows(0, 1);           // dangles
  View<B> read_only = layer(x).slice_rows(0, 1);   // dangles
  auto cols = layer(x).slice_cols(0, 1);           // dangles
  auto reshaped = layer(x).reshaped(1);            // dangles
  View<B> repeated = layer(x).broadcast(2);        // dangles
  auto values = layer(x).span();                   // dangles
  auto row = layer(x).row(0);                      // dangles
  float* first = layer(x).data();                  // dangles
  for (float value : layer(x).span()) use(value);  // dangles
  use(whole, writable, viewed, rows, read_only, cols, reshaped, repeated, values, row, first);
}

View<B> returns_a_result(View<B> x) {
  return layer(x);  // dangles
}

View<B> returns_a_local(View<B> x) {
  const Tensor<B> y = layer(x);
  return y;  // dangles
}

MutableView<B> returns_part_of_a_local(View<B> x) {
  const Tensor<B> y = layer(x);
  return y.slice_rows(0, 1);  // dangles
}

Tensor<B> sound_uses(View<B> x, std::span<float> mine) {
  Tensor<B> y = layer(layer(x).slice_cols(0, 1));
  const Tensor<B>& extended = layer(x);
  View<B> whole = y;
  View<B> chained = y.slice_rows(0, 1).slice_cols(0, 1);
  View<B> of_a_view = x.slice_rows(0, 1).reshaped(1).slice_rows(0, 1).broadcast(2);
  View<B> of_a_member = kept().slice_rows(0, 1);
  View<B> of_a_span = MutableView<B>(mine, 1);
  View<B> of_a_copy = shared_bias();
  auto values = y.view().span();
  float first = layer(x).span()[0];
  whole = extended.view();
  use(whole, chained, of_a_view, of_a_member, of_a_span, of_a_copy, values, first, layer(x).view());
  Tensor<B> moved = std::move(y);
  return moved;
}

View<B> returns_part_of_an_argument(MutableView<B> x, const Tensor<B>& y) {
  const MutableView<B> part = x.slice_rows(0, 1);
  if (y.empty()) return part;
  if (x.empty()) return y.slice_cols(0, 1);
  return part.slice_cols(0, 1);
}

}  // namespace lamina::test
