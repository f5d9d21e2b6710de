# Each NAME_test.py is a unittest module, and one test. It gets the package from the source.
find_program(TUNED_TEST_PYTHON python3 HINTS /usr/bin REQUIRED) # Debian's has the tests' packages.
file(GLOB modules CONFIGURE_DEPENDS *_test.py)
set(variables TUNED_CLUSTER=unset: PYTHONPATH=set:${PROJECT_SOURCE_DIR}/tune/python
  PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin PYTHONDONTWRITEBYTECODE=set:1)
foreach(module IN LISTS modules)
  get_filename_component(name ${module} NAME_WE)
  add_test(NAME Python.${name} COMMAND ${TUNED_TEST_PYTHON} ${module} --verbose)
  set_tests_properties(Python.${name} PROPERTIES TIMEOUT 600 ENVIRONMENT_MODIFICATION "${variables}"
    FAIL_REGULAR_EXPRESSION "Ran 0 tests")
endforeach()
