tuned_test(pages_test dashboard/dashboard_test.cpp report_test.cpp)
target_link_libraries(pages_test PRIVATE PkgConfig::httplib)

tuned_second_tier_test(browser_test browser.cpp browser_test.cpp)
target_link_libraries(browser_test PRIVATE PkgConfig::httplib)
