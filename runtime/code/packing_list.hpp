#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "net/fd.hpp"
#include "runtime/code/loaded_object.hpp"
#include "runtime/code/own_code.hpp"

namespace tuned::runtime {

/// Keeps files open, and hashes each of them once.
class HashedFiles {
 public:
  /// Keeps `fd` open, and returns an OpenFile that still lacks its names and its hash.
  [[nodiscard]] OpenFile add(net::Fd fd, std::string_view build_id = {});
  /// `shipment`, with the hashes of the files that came from add().
  [[nodiscard]] Shipment with_hashes(Shipment shipment);

 private:
  struct Entry {
    net::Fd fd;
    std::uint64_t size = 0;
    std::string hash;  ///< Empty until a shipment needs it.
    std::string build_id;
  };
  std::map<std::tuple<dev_t, ino_t, off_t, std::int64_t>, Entry> entries_;
};

/// The files of a Shipment, and which loaded object each of them is. Members throw Error.
class PackingList {
 public:
  /// What may be listed.
  struct Sources {
    const std::vector<LoadedObject>& objects;
    HashedFiles& files;
  };

  /// This program, or else the generic worker, with the libraries that it needs.
  [[nodiscard]] static PackingList of_program(const Sources& sources);
  /// In a worker: the code that it was started from.
  [[nodiscard]] static PackingList of_worker(const proto::Code& code);

  /// Lists `object` and what it needs, unless it is listed already. Gives its index.
  std::uint32_t include(const LoadedObject& object, const Sources& sources);
  /// See HashedFiles::with_hashes().
  [[nodiscard]] const Shipment& shipment() const { return shipment_; }

 private:
  void add(const std::string& name, OpenFile file, const std::string& loaded_path);
  void add_needed(std::size_t first, const Sources& sources);
  [[nodiscard]] int find_name(const std::string& name) const;

  Shipment shipment_;
  std::vector<std::string> loaded_paths_;  ///< For each file, its LoadedObject::path.
};

}  // namespace tuned::runtime
