lamina_cli_models(text_models.cpp)
lamina_cli_commands(SOURCES run.cpp NEEDS lamina::text)
