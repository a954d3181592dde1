lamina_add_library_tests(codec.cpp families.cpp whisper_rules.cpp)
if(LAMINA_TEXT)
  lamina_add_library_tests(speech.cpp text.cpp LIBRARIES lamina::text)
endif()
