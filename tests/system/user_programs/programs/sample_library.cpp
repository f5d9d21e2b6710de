#include "tests/runtime/programs/sample_versions.hpp"

int library_version() { return SAMPLE_VERSION; }
