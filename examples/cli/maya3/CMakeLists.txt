lamina_cli_models(maya3_models.cpp CUDA_UNIT mimi_models)
lamina_cli_commands(SOURCES speak.cpp NEEDS lamina::text lamina::audio)
