if(TARGET lamina::audio)
  lamina_add_test(audio UNITY SOURCES reader.cpp downmix.cpp writer.cpp LIBRARIES lamina::audio)
endif()
