# For the presets `sanitize` and `races`: a report of any process fails the run, also where no test
# looks at how it ends. All write their reports into one folder, which CTest reads at its end.

# Not in the build folder, which workers with other Unix ids may be unable to reach.
string(SHA1 build_hash ${PROJECT_BINARY_DIR})
string(SUBSTRING ${build_hash} 0 12 build_hash)
set(TUNED_REPORTS /tmp/tuned-sanitizer-${build_hash})

# The options are linked into each program, since many start without the tests' variables.
#   handle_segv             tests crash workers on purpose, and expect to be told of the signal
#   verify_asan_link_order  nodes preload a program's own libraries
#   print_summary           GCC's UBSan writes only this line to the log, and the rest to stderr
#   die_after_fork          a node's launcher is forked from a process with threads
set(suppressions_file ${PROJECT_SOURCE_DIR}/tests/support/tsan_dependencies.supp)
set(mailboxes_file ${PROJECT_SOURCE_DIR}/tests/support/tsan_mailboxes.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${suppressions_file} ${mailboxes_file})
file(READ ${suppressions_file} suppressions)
set(defaults "
extern \"C\" const char* __tsan_default_options() {
  return \"log_path=${TUNED_REPORTS}/report:handle_segv=0:die_after_fork=0:atexit_sleep_ms=0\";
}
extern \"C\" const char* __tsan_default_suppressions() { return R\"(${suppressions})\"; }
extern \"C\" const char* __asan_default_options() {
  return \"log_path=${TUNED_REPORTS}/report:handle_segv=0:verify_asan_link_order=0\";
}
extern \"C\" const char* __ubsan_default_options() {
  return \"log_path=${TUNED_REPORTS}/report:print_summary=1:report_error_type=1:print_stacktrace=1\";
}
")
if(CMAKE_CXX_FLAGS MATCHES -fsanitize=thread)
  file(READ ${mailboxes_file} mailboxes)
  string(APPEND defaults "${mailboxes}")
endif()
string(SHA1 defaults_hash "${defaults}") # In its name, so that a change has all linked again.
set(defaults_file ${PROJECT_BINARY_DIR}/sanitizer_defaults_${defaults_hash}.cpp)
file(WRITE ${defaults_file} "${defaults}")
string(APPEND CMAKE_EXE_LINKER_FLAGS " \"${defaults_file}\"")

set(reports "sh \"${PROJECT_SOURCE_DIR}/tests/support/sanitizer_reports.sh\"")
file(WRITE ${PROJECT_BINARY_DIR}/CTestCustom.cmake "
set(CTEST_CUSTOM_PRE_TEST [[${reports} clear ${TUNED_REPORTS}]])
set(CTEST_CUSTOM_POST_TEST [[${reports} check ${TUNED_REPORTS}]])
")

# Every process loads the library, and every program ships it. ASan would put a guard around each of
# UBSan's million source locations, which makes that take ten times as long. So the product's
# globals have none, and the standard library checks its indices instead.
set(tuned_product_options $<$<CXX_COMPILER_ID:GNU>:--param=asan-globals=0> -D_GLIBCXX_ASSERTIONS)
add_link_options(LINKER:-z,pack-relative-relocs LINKER:--compress-debug-sections=zlib)
