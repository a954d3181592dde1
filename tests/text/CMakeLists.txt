if(LAMINA_TEXT)
  lamina_add_test(text UNITY SOURCES tokenizer.cpp folders.cpp chat.cpp LIBRARIES lamina::text)
endif()
