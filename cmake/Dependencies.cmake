find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)
find_package(spdlog REQUIRED)
find_package(fmt REQUIRED)
find_package(cereal REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Boost REQUIRED CONFIG)
find_package(Eigen3 REQUIRED NO_MODULE)
pkg_check_modules(nlopt REQUIRED IMPORTED_TARGET nlopt)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
# From CMake's cache its -isystem flag comes in another place, and all would be compiled again.
unset(zmq_FOUND CACHE)
pkg_check_modules(zmq REQUIRED IMPORTED_TARGET libzmq)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
# Not by pkg-config, whose flags are those for building utf8proc itself.
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

# Debian's CAF has neither a CMake nor a pkg-config file.
find_path(CAF_INCLUDE_DIR caf/actor_system.hpp REQUIRED)
file(STRINGS ${CAF_INCLUDE_DIR}/caf/config.hpp caf_version REGEX "^#define CAF_VERSION ")
if(NOT caf_version MATCHES " 17[0-9][0-9]$")  # 1706 is 0.17.6.
  message(FATAL_ERROR "tuned needs CAF 0.17.x, but ${CAF_INCLUDE_DIR}/caf/config.hpp is of another "
    "version (${caf_version}). Install libcaf-dev of Debian 12 or 13, or set CAF_INCLUDE_DIR and "
    "CAF_CORE_LIBRARY to a build of 0.17.6.")
endif()
find_library(CAF_CORE_LIBRARY caf_core REQUIRED)
add_library(tuned_caf SHARED IMPORTED)
set_target_properties(tuned_caf PROPERTIES
  IMPORTED_LOCATION ${CAF_CORE_LIBRARY}
  INTERFACE_INCLUDE_DIRECTORIES ${CAF_INCLUDE_DIR})

find_file(CHART_JS_FILE chart.min.js REQUIRED
  PATHS /usr/share/javascript/chart.js DOC "Chart.js 3, which the report and the dashboard embed")
