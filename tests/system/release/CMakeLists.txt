if(TUNED_REPORTS)
  return() # The release is built without sanitizers.
endif()
find_program(TUNED_TEST_PYTHON python3 HINTS /usr/bin REQUIRED)
find_program(MICROMAMBA micromamba)

add_test(NAME Release.Builds COMMAND ${PROJECT_SOURCE_DIR}/dev release)
# Alone, since it would starve other tests.
set_tests_properties(Release.Builds PROPERTIES FIXTURES_SETUP release RUN_SERIAL ON TIMEOUT 3600)
set(tests Release.Builds)
foreach(suite OldHost Programs Wheel Guards)
  add_test(NAME Release.${suite}
    COMMAND ${TUNED_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/release_test.py --verbose ${suite})
  set_tests_properties(Release.${suite} PROPERTIES FIXTURES_REQUIRED release TIMEOUT 1800
    ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/packaging/release"
    ENVIRONMENT_MODIFICATION TUNED_CLUSTER=unset:)
  list(APPEND tests Release.${suite})
endforeach()
set_tests_properties(${tests} PROPERTIES LABELS second_tier)
if(NOT MICROMAMBA)
  set_tests_properties(${tests} PROPERTIES DISABLED ON)
endif()
