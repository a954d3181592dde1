add_library(ops_table OBJECT cpu.cpp)
target_link_libraries(ops_table PUBLIC lamina_test_main)
target_compile_options(ops_table PRIVATE -O1)
lamina_add_test(ops SOURCES $<TARGET_OBJECTS:ops_table>)
lamina_add_test(ops_reference UNITY SOURCES reference.cpp)

# The same program on each instruction set. It skips those that the processor lacks.
foreach(isa IN LISTS LAMINA_INSTRUCTION_SETS)
  add_test(NAME ops_on_${isa} COMMAND test_ops)
  set_tests_properties(ops_on_${isa} PROPERTIES ENVIRONMENT LAMINA_ISA=${isa}
    SKIP_REGULAR_EXPRESSION "this processor lacks")
endforeach()

# The AVX-512 kernels, where the processor cannot run them itself.
find_path(LAMINA_SIMDE_DIR simde/x86/avx512.h)
if(LAMINA_SIMDE_DIR AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  lamina_add_test(ops_avx512 SOURCES simde_kernels.cpp $<TARGET_OBJECTS:ops_table>)
  target_compile_options(test_ops_avx512 PRIVATE -march=x86-64-v3 -Og -Wno-psabi
    -include "${CMAKE_CURRENT_SOURCE_DIR}/simde_avx512.hpp")
  target_compile_definitions(test_ops_avx512 PRIVATE $<$<BOOL:${LAMINA_TEST_SIMDE_WITHOUT_VNNI}>:LAMINA_WITHOUT_VNNI>)
  add_test(NAME ops_avx512_amx_refused COMMAND test_ops_avx512 --test-case=*product*,*extreme*,*BF16*)
  set_tests_properties(ops_avx512_amx_refused PROPERTIES ENVIRONMENT LAMINA_TEST_REFUSE_AMX=1)
endif()

if(LAMINA_TEST_HEADER_ONLY_KERNELS)
  add_executable(test_ops_header_only cpu.cpp ../support/main.cpp)
  target_link_libraries(test_ops_header_only PRIVATE doctest::doctest lamina_header_only_program)
  target_include_directories(test_ops_header_only PRIVATE ..)
  add_test(NAME ops_header_only COMMAND test_ops_header_only)
endif()
