lamina_add_library_tests(answers.cpp engine.cpp engine_stress.cpp generate.cpp json_matcher.cpp states.cpp)

add_executable(json_matcher_driver json_matcher_driver.cpp)
target_link_libraries(json_matcher_driver PRIVATE lamina_program)
