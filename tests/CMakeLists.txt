find_package(doctest REQUIRED)
find_package(Python3 COMPONENTS Interpreter)

add_library(lamina_test_main STATIC support/main.cpp ../examples/audio_callback/allocations.cpp)
target_link_libraries(lamina_test_main PUBLIC doctest::doctest lamina_program)
target_link_options(lamina_test_main PUBLIC LINKER:--wrap=mmap)
target_include_directories(lamina_test_main PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/examples")
target_compile_definitions(lamina_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS
  LAMINA_FIXTURES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# lamina_add_test(NAME [UNITY] SOURCES ... [LIBRARIES ...]) builds bin/test_NAME. Exit status 77 means skipped.
# UNITY compiles the sources as one unoptimised unit, so that the library is compiled and linted once for all of them.
function(lamina_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "UNITY" "" "SOURCES;LIBRARIES")
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE lamina_test_main ${arg_LIBRARIES})
  if(arg_UNITY)
    set_target_properties(test_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    target_compile_options(test_${name} PRIVATE -O0)
  endif()
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# lamina_add_library_tests(SOURCE... [LIBRARIES ...]) adds to bin/test_library, one unit that several folders share.
function(lamina_add_library_tests)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "LIBRARIES")
  list(TRANSFORM arg_UNPARSED_ARGUMENTS PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
  set_property(GLOBAL APPEND PROPERTY lamina_library_test_sources ${arg_UNPARSED_ARGUMENTS})
  set_property(GLOBAL APPEND PROPERTY lamina_library_test_libraries ${arg_LIBRARIES})
endfunction()

# A suite is a folder of tests, or a folder within one: `models` includes `models/moshi`.
# `library` and the name of a speech family each stand for several.
set(LAMINA_TEST_SUITES "" CACHE STRING "The subfolders of tests to build and run; empty for all")
set(wanted ${LAMINA_TEST_SUITES})
if("library" IN_LIST wanted)
  list(APPEND wanted core checkpoint layers generate observe models)
endif()
foreach(family maya3 moshi speechllm)
  if(family IN_LIST wanted)
    list(APPEND wanted models/${family} cli/${family})
  endif()
endforeach()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" * cli/* models/*)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH parent)
  if(wanted AND NOT suite IN_LIST wanted AND NOT parent IN_LIST wanted)
    continue()
  endif()
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${suite}/CMakeLists.txt")
    add_subdirectory(${suite})
  endif()
  file(GLOB scripts CONFIGURE_DEPENDS ${suite}/test_*.py)
  if(scripts AND Python3_FOUND AND TARGET lamina)
    string(REPLACE "/" "_" name ${suite}_end_to_end)
    add_test(NAME ${name} COMMAND Python3::Interpreter -B -m pytest -q ${scripts})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT
      "LAMINA_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};LAMINA_PROGRAM=$<TARGET_FILE:lamina>")
  endif()
endforeach()

get_property(sources GLOBAL PROPERTY lamina_library_test_sources)
get_property(libraries GLOBAL PROPERTY lamina_library_test_libraries)
if(sources)
  lamina_add_test(library UNITY SOURCES ${sources} LIBRARIES ${libraries})
endif()
