#include "tests/system/user_programs/programs/sample_versions.hpp"

int program_version() { return SAMPLE_VERSION; }
