lamina_add_test(ops SOURCES cpu.cpp)
lamina_add_test(ops_reference UNITY SOURCES reference.cpp)

# The AVX-512 kernels, where the processor cannot run them itself.
find_path(LAMINA_SIMDE_DIR simde/x86/avx512.h)
if(LAMINA_SIMDE_DIR AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  lamina_add_test(ops_avx512 SOURCES cpu.cpp)
  target_compile_options(test_ops_avx512 PRIVATE -Og -Wno-psabi -include "${CMAKE_CURRENT_SOURCE_DIR}/simde_avx512.hpp")
endif()
