lamina_add_library_tests(frame_loop.cpp prompt.cpp synthesis.cpp)
