if(TARGET lamina::audio)
  lamina_add_test(audio UNITY SOURCES reader.cpp writer.cpp LIBRARIES lamina::audio)
endif()
