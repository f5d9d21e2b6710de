// The code of this process, as it travels to workers.
#pragma once

#include <memory>
#include <span>
#include <tuned/detail/bridge.hpp>
#include <vector>

#include "runtime/proto/base.pb.h"

namespace tuned::runtime {

struct OpenFile {
  proto::File file;
  int fd = -1;  ///< Borrowed, and read with pread only.
};

struct Shipment {
  proto::Code code;
  std::vector<OpenFile> files;  ///< Those of `code`, open for the life of the process.
};

struct LocatedCode {
  /// One object for all functions that need the same files, so its address identifies it.
  std::shared_ptr<const Shipment> shipment;
  std::vector<proto::Function> functions;
};

/// Finds the files that hold `functions`, and all that those need. The first call hashes them.
/// A null function gives an empty proto::Function. For any thread. Throws Error.
[[nodiscard]] LocatedCode locate(std::span<const detail::AnyFunction> functions);

/// In a worker, before locate(): says that this process runs `code`, which spares the hashing.
void remember_hashes(const proto::Code& code);

/// In a worker that runs `code`: the address of `function`, after loading the code's modules.
/// Throws Error.
[[nodiscard]] detail::AnyFunction resolve(const proto::Code& code, const proto::Function& function);

}  // namespace tuned::runtime
