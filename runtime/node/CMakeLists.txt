target_sources(tuned_runtime PRIVATE
  abandoned_folders.cpp user_bounds.cpp writer_watch.cpp writers.cpp
  ending.cpp gpus.cpp hardware.cpp inventory.cpp node_server.cpp output_lines.cpp preparer.cpp
  state_folder.cpp uplink.cpp user_folders.cpp user_ids.cpp worker_environment.cpp worker_folder.cpp
  worker_process.cpp)
target_sources(tuned_runtime PRIVATE
  confinements.cpp file_times.cpp listed_files.cpp node_drain.cpp public_paths.cpp)

# NVML is started in a program of its own, which lies beside the launcher.
add_executable(tuned_gpus gpu_finder.cpp)
tuned_own_target(tuned_gpus)
target_link_libraries(tuned_gpus PRIVATE ${CMAKE_DL_LIBS})
target_link_options(tuned_gpus PRIVATE LINKER:--as-needed)
set_target_properties(tuned_gpus PROPERTIES
  OUTPUT_NAME gpus
  RUNTIME_OUTPUT_DIRECTORY ${TUNED_LIBRARY_DIR}/${TUNED_PROGRAMS_FOLDER})
install(TARGETS tuned_gpus RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR}/${TUNED_PROGRAMS_FOLDER})
add_dependencies(tuned_runtime tuned_gpus)
