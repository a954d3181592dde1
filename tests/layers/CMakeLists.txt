lamina_add_library_tests(attention.cpp bucket_bias.cpp convolutions.cpp cross_attention.cpp feature_extractor.cpp
  mixture_of_experts.cpp pooling.cpp rope.cpp rvq.cpp seanet.cpp stack.cpp step_linear.cpp)
