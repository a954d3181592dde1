lamina_cli_models(embed_models.cpp CUDA_UNIT speech_models)
lamina_cli_commands(SOURCES embed.cpp NEEDS lamina::text)
