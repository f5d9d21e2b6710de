target_sources(tuned_runtime PRIVATE
  children.cpp command.cpp entry.cpp fork_server.cpp group_guard.cpp landlock.cpp
  launcher_process.cpp memory_watch.cpp mount_view.cpp order_queue.cpp own_programs.cpp packet.cpp
  privileges.cpp process_tree.cpp spawner.cpp tree_memory.cpp)
target_compile_definitions(tuned_runtime PRIVATE TUNED_PROGRAMS_FOLDER="${TUNED_PROGRAMS_FOLDER}")

add_library(tuned_entry STATIC wrap_main.cpp)
tuned_own_target(tuned_entry)

# These programs start often, so they load no library that they can do without.
add_executable(tuned_launcher
  launcher.cpp children.cpp confine.cpp landlock.cpp mount_view.cpp packet.cpp privileges.cpp
  ../base/files/remove_tree.cpp)
target_compile_options(tuned_launcher PRIVATE -fno-exceptions)
target_link_options(tuned_launcher PRIVATE LINKER:--as-needed)

add_executable(tuned_guard guard.cpp)
target_link_options(tuned_guard PRIVATE LINKER:--as-needed)
add_dependencies(tuned_runtime tuned_guard)

target_sources(tuned_runtime PRIVATE crash_handler.cpp orderly_exit.cpp)
add_executable(tuned_backtrace backtrace.cpp)
# Static where that can be had, since it also runs on hosts to which tuned was only copied.
find_library(DW_ARCHIVE libdw.a)
if(DW_ARCHIVE)
  target_link_libraries(tuned_backtrace PRIVATE
    -Wl,-Bstatic dw elf z lzma bz2 -Wl,-Bdynamic Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(tuned_backtrace PRIVATE -static-libstdc++ -static-libgcc -s)
else()
  target_link_libraries(tuned_backtrace PRIVATE dw)
endif()
add_dependencies(tuned_runtime tuned_backtrace)

add_executable(tuned_worker generic_worker.cpp)
target_link_libraries(tuned_worker PRIVATE tuned_entry tuned_library)
target_link_options(tuned_worker PRIVATE LINKER:--wrap=main LINKER:--as-needed)

foreach(program backtrace guard launcher worker)
  tuned_own_target(tuned_${program})
  set_target_properties(tuned_${program} PROPERTIES
    OUTPUT_NAME ${program}
    RUNTIME_OUTPUT_DIRECTORY ${TUNED_LIBRARY_DIR}/${TUNED_PROGRAMS_FOLDER})
  install(TARGETS tuned_${program}
    RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR}/${TUNED_PROGRAMS_FOLDER})
endforeach()
