#include "tests/runtime/programs/sample_versions.hpp"

int program_version() { return SAMPLE_VERSION; }
