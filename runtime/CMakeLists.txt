add_subdirectory(proto)

tuned_layer(tuned_runtime base proto actor auth env process code store node head client worker)
target_include_directories(tuned_runtime PUBLIC include)
target_precompile_headers(tuned_runtime PRIVATE <fmt/format.h> <spdlog/logger.h>
  <runtime/proto/control.pb.h> <runtime/proto/journal.pb.h> <runtime/proto/worker.pb.h>
  <tuned/detail/bridge.hpp>)
target_compile_definitions(tuned_runtime PRIVATE TUNED_PROGRAMS_FOLDER="${TUNED_PROGRAMS_FOLDER}")
target_link_libraries(tuned_runtime
  PUBLIC tuned_net tuned_runtime_messages tuned_caf cereal::cereal fmt::fmt spdlog::spdlog
         ${CMAKE_DL_LIBS}
  PRIVATE nlohmann_json::nlohmann_json SQLite::SQLite3 ${UTF8PROC_LIBRARY})

add_library(tuned_entry STATIC process/entry/wrap_main.cpp)
tuned_own_target(tuned_entry)

# A program that lies beside the library. These start often, so they load no library that they can
# do without.
function(tuned_own_program name)
  add_executable(tuned_${name} ${ARGN})
  tuned_own_target(tuned_${name})
  target_link_options(tuned_${name} PRIVATE LINKER:--as-needed)
  set_target_properties(tuned_${name} PROPERTIES
    OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY ${TUNED_LIBRARY_DIR}/${TUNED_PROGRAMS_FOLDER})
  install(TARGETS tuned_${name} RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR}/${TUNED_PROGRAMS_FOLDER})
endfunction()

tuned_sources(confinement process/confine)
tuned_own_program(launcher process/launcher/launcher_main.cpp ${confinement}
  process/children.cpp process/packet.cpp base/files/remove_tree.cpp)
target_compile_options(tuned_launcher PRIVATE -fno-exceptions)

tuned_own_program(worker process/entry/worker_main.cpp)
target_link_libraries(tuned_worker PRIVATE tuned_entry tuned_library)
target_link_options(tuned_worker PRIVATE LINKER:--wrap=main)

tuned_own_program(guard base/child/guard_main.cpp)

# NVML is started in a program of its own.
tuned_own_program(gpus node/host/gpus_main.cpp)
target_link_libraries(tuned_gpus PRIVATE ${CMAKE_DL_LIBS})

tuned_own_program(backtrace process/entry/backtrace_main.cpp)
# Static where that links, which Debian 13's does not, since it also runs on hosts to which tuned
# was only copied. The release brings libdw along instead, since its licence lets users replace it.
if(NOT TUNED_PORTABLE)
  include(CheckCXXSourceCompiles)
  list(REMOVE_ITEM dw_STATIC_LIBRARIES pthread)
  set(CMAKE_REQUIRED_LIBRARIES
    -Wl,-Bstatic ${dw_STATIC_LIBRARIES} -Wl,-Bdynamic Threads::Threads ${CMAKE_DL_LIBS})
  check_cxx_source_compiles("#include <elfutils/libdwfl.h>
    int main() { dwfl_end(dwfl_begin(nullptr)); }" TUNED_HAS_STATIC_DW)
endif()
if(TUNED_HAS_STATIC_DW)
  target_link_libraries(tuned_backtrace PRIVATE ${CMAKE_REQUIRED_LIBRARIES})
else()
  target_link_libraries(tuned_backtrace PRIVATE dw)
endif()
target_include_directories(tuned_backtrace SYSTEM PRIVATE ${dw_INCLUDEDIR})
target_link_directories(tuned_backtrace PRIVATE ${dw_LIBRARY_DIRS})
target_link_options(tuned_backtrace PRIVATE -static-libstdc++ -static-libgcc -s)

add_dependencies(tuned_runtime tuned_backtrace tuned_gpus tuned_guard)
