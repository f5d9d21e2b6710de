#pragma once

#include <filesystem>

#include "net/fd.hpp"
#include "tune/trainable/scratch_names.hpp"

namespace tuned::tune::detail {

/// While it lives, the process works in a new scratch folder that shows the entries of `files`, and
/// its standard output and error go to the attempt's logs.
class Surroundings {
 public:
  Surroundings(const std::filesystem::path& scope_folder, const ScratchNames& names,
               const std::filesystem::path& files);

 private:
  class Redirection {
   public:
    Redirection(int stream, const std::filesystem::path& log);
    Redirection(const Redirection&) = delete;
    Redirection& operator=(const Redirection&) = delete;
    ~Redirection();

   private:
    int stream_;
    net::Fd former_;
  };

  class Visit {
   public:
    Visit(const std::filesystem::path& dir, std::filesystem::path files);
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit();

   private:
    std::filesystem::path files_;
  };

  Visit visit_;
  Redirection stdout_;
  Redirection stderr_;
};

}  // namespace tuned::tune::detail
