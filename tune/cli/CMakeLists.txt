add_executable(tuned_cli
  actors.cpp daemon.cpp dry_run.cpp env.cpp groups.cpp head.cpp jobs.cpp listing.cpp logs.cpp
  detachment.cpp
  main.cpp node.cpp node_flags.cpp nodes.cpp results.cpp run.cpp status.cpp stop.cpp user.cpp
  why.cpp)
tuned_own_target(tuned_cli)
target_precompile_headers(tuned_cli PRIVATE ${tuned_slow_headers} ${tuned_protobuf_headers})
target_compile_definitions(tuned_cli PRIVATE TUNED_VERSION="${PROJECT_VERSION}")
# It is its own worker for the trials of `tuned run`.
target_link_libraries(tuned_cli PRIVATE
  tuned_file tuned::tuned CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
  protobuf::libprotobuf spdlog::spdlog)
set_target_properties(tuned_cli PROPERTIES
  OUTPUT_NAME tuned
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Parsing the command line is slow to compile and quick to run.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
