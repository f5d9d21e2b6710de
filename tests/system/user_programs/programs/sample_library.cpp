#include "tests/system/user_programs/programs/sample_versions.hpp"

int library_version() { return SAMPLE_VERSION; }
