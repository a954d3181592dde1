lamina_add_test(maya3 UNITY SOURCES cross_attention.cpp frame_loop.cpp npy.cpp prompt.cpp synthesis.cpp)
