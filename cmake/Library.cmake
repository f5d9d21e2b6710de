# The layers make one shared library, so that a program and its modules share a connection.
add_library(tuned_library SHARED)
target_link_libraries(tuned_library PRIVATE
  tuned_net tuned_runtime_messages tuned_runtime tuned_tune_messages tuned_tune)
set_target_properties(tuned_library PROPERTIES
  OUTPUT_NAME tuned
  EXPORT_NAME library
  SOVERSION ${PROJECT_VERSION} # Releases are compatible in source, not in ABI.
  LIBRARY_OUTPUT_DIRECTORY ${TUNED_LIBRARY_DIR})
# Symbols are bound once, in the copy that workers are forked from, and not again in each worker.
target_link_options(tuned_library PRIVATE
  LINKER:--as-needed LINKER:--no-undefined LINKER:-Bsymbolic-functions LINKER:-z,now
  LINKER:-z,nodelete) # Its threads outlive a module that loaded it.
if(TUNED_PORTABLE)
  tuned_seal_library(tuned_library)
endif()

# The linker must see the archive before the library that it calls.
target_link_libraries(tuned_entry INTERFACE tuned_library)
set_target_properties(tuned_entry PROPERTIES EXPORT_NAME entry)

add_library(tuned INTERFACE)
add_library(tuned::tuned ALIAS tuned)
target_compile_features(tuned INTERFACE cxx_std_20)
target_include_directories(tuned INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/tune/include>
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/generated>) # For the copy of Boost.PFR.
target_link_libraries(tuned INTERFACE tuned_entry tuned_library cereal::cereal Threads::Threads)
# --undefined finds a `main` in an archive, such as GoogleTest's, wherever that is listed.
set(is_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
target_link_options(tuned INTERFACE
  $<${is_program}:LINKER:--wrap=main> $<${is_program}:LINKER:--undefined=main>)
add_dependencies(tuned tuned_launcher tuned_worker)
