lamina_cli_models(moshi_models.cpp)
lamina_cli_commands(SOURCES commands.cpp NEEDS lamina::audio lamina::text)
