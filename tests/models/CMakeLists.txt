lamina_add_library_tests(causal_lm.cpp text_configs.cpp variants.cpp)
