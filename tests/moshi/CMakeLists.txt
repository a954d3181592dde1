lamina_add_test(moshi UNITY SOURCES convolutions.cpp layers.cpp mimi.cpp moshi.cpp)
