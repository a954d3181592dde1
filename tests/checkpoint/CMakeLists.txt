lamina_add_library_tests(gptq.cpp lora.cpp npy.cpp quantise.cpp safetensors.cpp scope.cpp)
