# The `tuned` program. Only it links these parts, so users' programs load neither yaml-cpp nor RE2.
tuned_program_part(tuned_cluster runtime/config runtime/cluster)
tuned_embed(tuned_cluster daemon_script runtime/cluster/daemon.sh)
target_link_libraries(tuned_cluster PRIVATE
  PkgConfig::yaml nlohmann_json::nlohmann_json spdlog::spdlog)

tuned_program_part(tuned_program tune/program tune/config)
target_precompile_headers(tuned_program PRIVATE ${tuned_tune_headers})
target_link_libraries(tuned_program
  PUBLIC tuned_cluster PRIVATE Boost::headers nlohmann_json::nlohmann_json)

tuned_sources(commands runtime/cli tune/web/dashboard tune/cli)
add_executable(tuned_cli ${commands})
tuned_product_code(tuned_cli)
tuned_embed(tuned_cli dashboard_script tune/web/dashboard/dashboard.js)
target_compile_definitions(tuned_cli PRIVATE TUNED_VERSION="${PROJECT_VERSION}")
# It is its own worker for the trials of `tuned run`.
target_link_libraries(tuned_cli PRIVATE
  tuned_program tuned::tuned CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json PkgConfig::httplib
  PkgConfig::sodium protobuf::libprotobuf spdlog::spdlog)
set_target_properties(tuned_cli PROPERTIES
  OUTPUT_NAME tuned
  BUILD_RPATH_USE_ORIGIN ON # So that `tuned up` can copy it.
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Parsing the command line is slow to compile and quick to run.
set_source_files_properties(tune/cli/command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
