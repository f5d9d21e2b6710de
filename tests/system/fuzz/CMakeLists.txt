cmake_minimum_required(VERSION 3.20)

set(targets
  command_template.cpp hello.cpp local_frames.cpp metric_lines.cpp relay_pieces.cpp search_file.cpp
  relay_server.cpp space_expression.cpp tcp_wire.cpp tickets.cpp)

if(COMMAND tuned_test)
  tuned_test(fuzz_test properties_test.cpp ${targets})
  target_link_libraries(fuzz_test PRIVATE tuned_program)
  return()
endif()

# By itself this folder is the project of the libFuzzer program, for clang. Only the parsers are
# compiled again. The rest, such as the searchers, comes from the build in TUNED_BUILD.
project(tuned_fuzzer LANGUAGES CXX)
get_filename_component(root ../../.. ABSOLUTE)
include(${root}/cmake/Dependencies.cmake)
include(${root}/cmake/Targets.cmake)

file(GLOB_RECURSE parsers CONFIGURE_DEPENDS
  ${root}/net/*.cpp ${root}/runtime/config/*.cpp ${root}/tune/config/*.cpp ${root}/tune/space/*.cpp
  ${root}/tune/program/arguments/*.cpp ${root}/tune/program/output/*.cpp)
list(APPEND parsers ${root}/runtime/base/shell_words.cpp ${root}/runtime/base/text.cpp)
add_executable(fuzzer entry.cpp ${targets} ${parsers} ${root}/runtime/auth/ticket.cpp
  ${root}/tune/storage/files/path_patterns.cpp ${root}/tests/support/temporary_folder.cpp)

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzzer PRIVATE ${sanitizers} -O1 -gline-tables-only)
target_link_options(fuzzer PRIVATE ${sanitizers})
target_precompile_headers(fuzzer PRIVATE ${tuned_slow_headers})
target_include_directories(fuzzer PRIVATE
  ${root} ${root}/runtime/include ${root}/tune/include ${TUNED_BUILD}/generated)
target_link_libraries(fuzzer PRIVATE ${TUNED_BUILD}/lib/libtuned.so fmt::fmt protobuf::libprotobuf
  PkgConfig::re2 PkgConfig::sodium PkgConfig::yaml PkgConfig::zmq ${UTF8PROC_LIBRARY})
