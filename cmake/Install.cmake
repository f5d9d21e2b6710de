# The installed tree can be moved: its parts find each other by relative paths.
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tuned_cli PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
set_target_properties(tuned_launcher tuned_worker PROPERTIES INSTALL_RPATH $ORIGIN/..)

install(TARGETS tuned_cli)
install(TARGETS tuned tuned_library tuned_entry EXPORT tuned
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY runtime/include/ tune/include/ TYPE INCLUDE FILES_MATCHING PATTERN *.hpp)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tuned)
install(EXPORT tuned NAMESPACE tuned:: FILE tunedTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/tunedConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES cmake/tunedConfig.cmake ${PROJECT_BINARY_DIR}/tunedConfigVersion.cmake
  DESTINATION ${package_dir})
