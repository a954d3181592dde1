if(TARGET lamina::hub)
  # The program that the Python tests in this folder drive.
  add_executable(hub_probe hub_probe.cpp)
  target_link_libraries(hub_probe PRIVATE lamina_program lamina::hub)
  target_link_options(hub_probe PRIVATE LINKER:--wrap=nanosleep)
endif()
