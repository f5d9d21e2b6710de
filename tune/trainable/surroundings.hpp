#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "net/fd.hpp"
#include "tune/disk/scratch_names.hpp"

namespace tuned::tune::detail {

/// While it lives, the process works in a new scratch folder with a link to each file in `files`,
/// and its standard output and error go to the attempt's logs. At its end, a file that was changed
/// takes its link's place, and the next Surroundings gets that file as it was shipped.
class Surroundings {
 public:
  Surroundings(const std::filesystem::path& scope_folder, const ScratchNames& names,
               const std::optional<std::filesystem::path>& files);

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
    Visit(std::filesystem::path dir, const std::optional<std::filesystem::path>& files);
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit();

   private:
    /// What a write to a file changes.
    struct Stamp {
      std::uintmax_t size = 0;
      std::filesystem::file_time_type written;
      std::filesystem::perms permissions{};
      bool operator==(const Stamp&) const = default;
    };
    struct Link {
      std::filesystem::path name;
      std::optional<Stamp> stamp;
    };

    [[nodiscard]] static std::optional<Stamp> stamp_of(const std::filesystem::path& file);
    void link_folder(const std::filesystem::path& name);
    void link_file(const std::filesystem::path& name);

    std::filesystem::path dir_;
    std::filesystem::path files_;
    std::vector<Link> links_;
  };

  Visit visit_;
  Redirection stdout_;
  Redirection stderr_;
};

/// Links do not travel, so each one to something inside `checkpoint` becomes a copy of it. Throws
/// Error for any other link, and for what cannot be read.
void replace_links(const std::filesystem::path& checkpoint);

}  // namespace tuned::tune::detail
