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
install(FILES packaging/tunedConfig.cmake ${PROJECT_BINARY_DIR}/tunedConfigVersion.cmake
  DESTINATION ${package_dir})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/tuned.pc.in tuned.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tuned.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES packaging/tsan.supp DESTINATION ${CMAKE_INSTALL_DATADIR}/tuned-cluster)

# The program describes itself, so these cannot fall behind its --help.
set(described ${PROJECT_BINARY_DIR}/tuned.1 ${PROJECT_BINARY_DIR}/tuned.bash)
add_custom_command(OUTPUT ${described}
  COMMAND tuned_cli man-page > tuned.1
  COMMAND tuned_cli completion > tuned.bash
  DEPENDS tuned_cli VERBATIM)
add_custom_target(tuned_descriptions ALL DEPENDS ${described})
install(FILES ${PROJECT_BINARY_DIR}/tuned.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/tuned.bash RENAME tuned
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

set(manual_dir ${CMAKE_INSTALL_DATADIR}/doc/tuned-cluster)
install(FILES README.md DESTINATION ${manual_dir})
install(DIRECTORY docs DESTINATION ${manual_dir} USE_SOURCE_PERMISSIONS
  PATTERN tuned_results EXCLUDE PATTERN __pycache__ EXCLUDE)
