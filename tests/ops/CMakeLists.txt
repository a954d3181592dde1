lamina_add_test(ops SOURCES cpu.cpp)
lamina_add_test(ops_reference UNITY SOURCES reference.cpp)
