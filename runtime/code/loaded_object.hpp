// The program and the libraries that are in this process's memory.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "net/fd.hpp"
#include "runtime/code/elf_file.hpp"

namespace tuned::runtime {

struct LoadedObject {
  std::string path;  ///< As the loader found it, so it may be stale. Empty for the program.
  std::uintptr_t base = 0;
  std::vector<Segment> segments;

  /// The last part of its path; for the program, that of its file.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool has_code_at(std::uintptr_t address) const;
  [[nodiscard]] bool holds(std::uintptr_t address) const;
  /// The segment of notes that has its build id. Empty where it has none.
  [[nodiscard]] std::string_view build_id_note() const;
};

/// In the order of loading, the program first.
[[nodiscard]] std::vector<LoadedObject> loaded_objects();

/// Changes whenever a library is unloaded, and with it the meaning of addresses.
[[nodiscard]] std::uint64_t unload_count();

/// The one of `objects` that a handle from dlopen() stands for, or null.
[[nodiscard]] const LoadedObject* object_of(void* handle, const std::vector<LoadedObject>& objects);

/// Opens the very file that is running, even where its path now leads to a newer build. Throws
/// Error.
[[nodiscard]] net::Fd open_running(const LoadedObject& object);

/// Opens `file` for reading, never as descriptor 0, 1 or 2, which the program may have closed.
/// Empty where that fails.
[[nodiscard]] net::Fd open_to_keep(const std::filesystem::path& file);

}  // namespace tuned::runtime
