#include <lamina/checkpoint/detail/gptq.ipp>
#include <lamina/checkpoint/detail/low_rank.ipp>
#include <lamina/checkpoint/detail/matrix_request.ipp>
#include <lamina/checkpoint/detail/quantise.ipp>
#include <lamina/checkpoint/detail/quantised.ipp>
#include <lamina/checkpoint/detail/saved_matrix.ipp>
#include <lamina/checkpoint/invent.ipp>
#include <lamina/checkpoint/lora.ipp>
#include <lamina/core/grouped_weights.ipp>
#include <lamina/core/stored_tensor.ipp>
#include <lamina/layers/detail/conv_weight.ipp>

template double lamina::detail::pattern_value(const LoraConfig::Patterns&, const std::string&, double);
