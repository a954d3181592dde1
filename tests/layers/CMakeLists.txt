lamina_add_library_tests(bucket_bias.cpp convolutions.cpp cross_attention.cpp feature_extractor.cpp rope.cpp rvq.cpp
  seanet.cpp stack.cpp step_linear.cpp)
