lamina_cli_models(speech_models.cpp)
lamina_cli_commands(SOURCES listen.cpp NEEDS lamina::text lamina::audio)
