# For compile-check, as CMAKE_PROJECT_INCLUDE: the program's CPU parts are linked there but never run.
foreach(target cli_common cli_cpu cli_reference)
  cmake_language(EVAL CODE "cmake_language(DEFER CALL target_compile_options ${target} PRIVATE -O0)")
endforeach()
