set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
set(stories ${CMAKE_CURRENT_BINARY_DIR}/stories)

configure_file(install.cmake.in install.cmake @ONLY)
add_test(NAME Package.Installs COMMAND ${CMAKE_COMMAND} -P install.cmake)
set_tests_properties(Package.Installs PROPERTIES FIXTURES_SETUP installed)

configure_file(build_stories.cmake.in build_stories.cmake @ONLY)
add_test(NAME Package.StoriesBuildAgainstAnInstalledTreeThatWasMoved
  COMMAND ${CMAKE_COMMAND} -P build_stories.cmake)
set_tests_properties(Package.StoriesBuildAgainstAnInstalledTreeThatWasMoved PROPERTIES
  FIXTURES_REQUIRED installed FIXTURES_SETUP stories TIMEOUT 600)

tuned_test(stories_test stories_test.cpp PROPERTIES FIXTURES_REQUIRED stories)
target_compile_definitions(stories_test PRIVATE
  INSTALLED_TUNED="${prefix}/${CMAKE_INSTALL_BINDIR}/tuned" STORIES="${stories}/")
tuned_test_alone(stories_test FreedObjects) # It measures the machine's shared memory.

if(NOT TUNED_REPORTS) # The suppressions are for a library that is built without sanitizers.
  add_executable(sanitized_program sanitized_program.cpp)
  tuned_test_code(sanitized_program)
  target_compile_options(sanitized_program PRIVATE -fsanitize=thread)
  target_link_options(sanitized_program PRIVATE -fsanitize=thread)
  target_link_libraries(sanitized_program PRIVATE tuned::tuned)

  tuned_test(thread_sanitizer_test thread_sanitizer_test.cpp PROPERTIES FIXTURES_REQUIRED installed)
  add_dependencies(thread_sanitizer_test sanitized_program)
  target_compile_definitions(thread_sanitizer_test PRIVATE
    SANITIZED_PROGRAM="$<TARGET_FILE:sanitized_program>"
    SUPPRESSIONS="${prefix}/${CMAKE_INSTALL_DATADIR}/tuned-cluster/tsan.supp")
endif()

tuned_second_tier_test(installs_test installs_test.cpp)
target_link_libraries(installs_test PRIVATE tuned_test_manual)
target_compile_definitions(installs_test PRIVATE BUILD_FOLDER="${PROJECT_BINARY_DIR}")
