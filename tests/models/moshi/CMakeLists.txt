lamina_add_library_tests(mimi.cpp moshi.cpp)
