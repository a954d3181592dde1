lamina_add_library_tests(composition.cpp ctc.cpp)
if(TARGET lamina::text)
  lamina_add_library_tests(prompt.cpp LIBRARIES lamina::text)
endif()
