#pragma once

#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>

#include "runtime/proto/store.pb.h"
#include "runtime/store/intake.hpp"

namespace tuned::runtime::store {

/// The folders <user>/<scope> in which workers keep their files. Workers can put anything there,
/// so paths are walked one open folder at a time, and never through a symbolic link.
/// For any thread. Members throw Error.
class Scratch {
 public:
  /// Empties `root`.
  Scratch(std::filesystem::path root, std::stop_token stop);

  std::filesystem::path make_folder(const std::string& user, const std::string& scope);
  /// Whichever user's it is. Never throws Error.
  void remove_scope(const std::string& scope);

  void list(const std::string& user, const proto::StorePath& place, proto::StoreAnswer& answer);
  [[nodiscard]] net::Fd open(const std::string& user, const proto::StorePath& place);
  [[nodiscard]] std::unique_ptr<Intake> receive(const std::string& user,
                                                const proto::StorePath& place, bool executable);
  void remove(const std::string& user, const proto::StorePath& place);

 private:
  class Arrival;

  std::filesystem::path root_;
  std::stop_token stop_;
};

}  // namespace tuned::runtime::store
