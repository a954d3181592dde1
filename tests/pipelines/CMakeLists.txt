lamina_add_library_tests(families.cpp)
if(LAMINA_TEXT)
  lamina_add_library_tests(text.cpp LIBRARIES lamina::text)
endif()
