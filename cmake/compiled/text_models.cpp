#include <lamina/models/chatglm.ipp>
#include <lamina/models/llama.ipp>
#include <lamina/models/llama_like.ipp>
#include <lamina/models/qwen3.ipp>

namespace lamina {

LAMINA_CAUSAL_LM_INSTANCES(template)

}  // namespace lamina
