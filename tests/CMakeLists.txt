find_package(doctest REQUIRED)

add_library(lamina_test_main STATIC support/main.cpp)
target_link_libraries(lamina_test_main PUBLIC doctest::doctest lamina_program)
target_include_directories(lamina_test_main PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(lamina_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS
  LAMINA_FIXTURES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# lamina_add_test(NAME SOURCES ... [LIBRARIES ...]) builds bin/test_NAME. Exit status 77 means skipped.
function(lamina_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE lamina_test_main ${arg_LIBRARIES})
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
