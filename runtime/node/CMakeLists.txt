target_sources(tuned_runtime PRIVATE
  ending.cpp hardware.cpp node_server.cpp output_lines.cpp preparer.cpp worker_environment.cpp
  worker_process.cpp)
