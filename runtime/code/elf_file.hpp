#pragma once

#include <link.h>

#include <cstdint>
#include <string>
#include <vector>

namespace tuned::runtime {

using Segment = ElfW(Phdr);

/// Reads a program or library of this host's word size. Members throw Error where it is not one.
class ElfFile {
 public:
  struct Edit {
    std::uint64_t offset = 0;
    std::string bytes;
  };

  /// `fd` is borrowed, and read with pread only.
  explicit ElfFile(int fd);

  [[nodiscard]] std::string read(std::uint64_t offset, std::uint64_t size) const;
  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }
  /// Its DT_NEEDED entries, in order.
  [[nodiscard]] std::vector<std::string> needed() const;
  /// The symbol versions without which it does not load, such as "GLIBC_2.34".
  [[nodiscard]] std::vector<std::string> needed_versions() const;
  [[nodiscard]] int machine() const { return header_.e_machine; }
  [[nodiscard]] std::vector<std::string> exported_functions() const;
  /// Whether the name of a symbol that the file imports or exports ends with `symbol`.
  [[nodiscard]] bool names(const std::string& symbol) const;

  /// What to overwrite so that the loader looks in LD_LIBRARY_PATH first: DT_RPATH becomes
  /// DT_RUNPATH, and a library that is needed by its path is needed by its name. Mostly nothing.
  [[nodiscard]] std::vector<Edit> search_path_edits() const;

 private:
  template <class T>
  [[nodiscard]] std::vector<T> read_array(std::uint64_t offset, std::uint64_t count) const;
  [[nodiscard]] std::string read_string(std::uint64_t offset) const;
  [[nodiscard]] std::uint64_t value_of(std::int64_t tag) const;
  [[nodiscard]] std::uint64_t offset_of(std::uint64_t address) const;
  [[nodiscard]] std::string dynamic_string(std::uint64_t index) const;

  int fd_;
  std::uint64_t size_ = 0;
  ElfW(Ehdr) header_{};
  std::vector<Segment> segments_;
  std::uint64_t dynamic_offset_ = 0;
  std::vector<ElfW(Dyn)> dynamic_;
};

}  // namespace tuned::runtime
