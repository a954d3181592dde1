lamina_add_library_tests(config_file.cpp gptq.cpp lora.cpp npy.cpp pytorch.cpp quantise.cpp safetensors.cpp scope.cpp)
