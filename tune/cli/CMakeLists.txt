add_executable(tuned_cli
  actors.cpp command_line.cpp daemon.cpp dashboard.cpp detachment.cpp dry_run.cpp env.cpp groups.cpp
  head.cpp jobs.cpp listing.cpp log_preview.cpp log_reader.cpp logs.cpp main.cpp manual.cpp node.cpp
  node_flags.cpp nodes.cpp offered_gpus.cpp report.cpp results.cpp run.cpp search_recipe.cpp slurm.cpp
  status.cpp stop.cpp up.cpp user.cpp why.cpp)
tuned_product_code(tuned_cli)
tuned_embed(tuned_cli dashboard_script dashboard.js)
target_precompile_headers(tuned_cli PRIVATE ${tuned_slow_headers} ${tuned_protobuf_headers})
target_compile_definitions(tuned_cli PRIVATE TUNED_VERSION="${PROJECT_VERSION}")
# It is its own worker for the trials of `tuned run`.
target_link_libraries(tuned_cli PRIVATE
  tuned_launch tuned::tuned CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json PkgConfig::httplib
  PkgConfig::sodium protobuf::libprotobuf spdlog::spdlog)
set_target_properties(tuned_cli PROPERTIES
  OUTPUT_NAME tuned
  BUILD_RPATH_USE_ORIGIN ON # So that `tuned up` can copy it.
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Parsing the command line is slow to compile and quick to run.
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
