lamina_add_library_tests(strings.cpp tensor.cpp)

# The threaded tests, under ThreadSanitizer. It has its own operator new, so the counting one stays out.
if(NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_executable(test_threads threads.cpp)
  target_link_libraries(test_threads PRIVATE doctest::doctest lamina_header_only_program)
  target_compile_options(test_threads PRIVATE -fsanitize=thread -O1)
  target_link_options(test_threads PRIVATE -fsanitize=thread)
  # Its shadow memory needs fixed addresses, which recent kernels' randomisation can take.
  find_program(LAMINA_SETARCH setarch)
  add_test(NAME threads COMMAND "$<$<BOOL:${LAMINA_SETARCH}>:${LAMINA_SETARCH};${CMAKE_SYSTEM_PROCESSOR};-R>"
    $<TARGET_FILE:test_threads> COMMAND_EXPAND_LISTS)
endif()
