if(LAMINA_TEXT)
  lamina_add_test(text SOURCES tokenizer.cpp chat.cpp LIBRARIES lamina::text)
endif()
