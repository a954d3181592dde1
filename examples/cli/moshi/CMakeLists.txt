lamina_cli_models(moshi_models.cpp CUDA_UNIT mimi_models)
lamina_cli_commands(SOURCES commands.cpp NEEDS lamina::audio lamina::text)
