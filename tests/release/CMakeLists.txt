# A use of every released name, in each mode. The compiled one is linked, so it also fails if the library lacks a body.
if(NOT Python3_FOUND)
  return()
endif()
find_package(benchmark REQUIRED)
set(libraries benchmark::benchmark)
set(absent "")
foreach(component text audio hub)
  if(TARGET lamina::${component})
    list(APPEND libraries lamina::${component})
  else()
    list(APPEND absent ${component})
  endif()
endforeach()
if(TARGET lamina_emulator)
  list(APPEND libraries lamina_emulator)
else()
  list(APPEND absent cuda)
endif()

set(uses "${CMAKE_CURRENT_BINARY_DIR}/uses.cpp")
add_custom_command(OUTPUT "${uses}" DEPENDS names.txt names.py write_uses.py
  COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/write_uses.py" "${uses}" ${absent})
add_custom_target(release_uses DEPENDS "${uses}")

add_library(release_header_only OBJECT "${uses}")
target_link_libraries(release_header_only PRIVATE lamina::lamina ${libraries})
add_executable(release_compiled "${uses}")
target_link_libraries(release_compiled PRIVATE lamina::compiled ${libraries})

foreach(target release_header_only release_compiled)
  add_dependencies(${target} release_uses)
  target_compile_options(${target} PRIVATE -O0 -w)
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  # For test_names.py, which asks clang where each name is declared.
  set(folders "$<JOIN:$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>,\n-I>")
  set(macros "$<JOIN:$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>,\n-D>")
  file(GENERATE OUTPUT ${target}.flags CONTENT "-I${folders}\n$<$<BOOL:${macros}>:-D${macros}>\n"
    CONDITION $<COMPILE_LANGUAGE:CXX>)
endforeach()
file(CONFIGURE OUTPUT absent.txt CONTENT "${absent}")

lamina_add_library_tests(stored_files.cpp)
