#pragma once

int program_version();
int library_version();
