find_package(benchmark REQUIRED)
lamina_add_test(add_layer UNITY SOURCES add_layer.cpp LIBRARIES benchmark::benchmark)
