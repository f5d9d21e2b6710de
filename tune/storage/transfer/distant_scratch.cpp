#include <algorithm>
#include <tuned/error.hpp>

#include "runtime/base/files/file_io.hpp"
#include "tune/storage/files/outputs.hpp"
#include "tune/storage/transfer/scratch.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;
using runtime::FileTransfer;

/// What `read` gives, or `missing` where the node has no such file.
template <class Result, class Read>
Result or_if_missing(Result missing, const Read& read) try {
  return read();
} catch (const Error& error) {
  if (error.code() != ErrorCode::not_found) throw;
  return missing;
}

void send_tree(FileTransfer& file_transfer, const fs::path& source, const std::string& name) {
  if (fs::is_empty(source)) return file_transfer.make_folder(name);
  for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
    const std::string inner = name + "/" + entry.path().filename().native();
    const fs::file_status status = entry.symlink_status();
    if (fs::is_directory(status)) send_tree(file_transfer, entry.path(), inner);
    if (fs::is_regular_file(status)) file_transfer.send(inner, entry.path());
  }
}

class DistantScratch final : public Scratch {
 public:
  DistantScratch(NodeStore store, std::string scope)
      : store_(std::move(store)), scope_(std::move(scope)) {}

  [[nodiscard]] bool is_visible() const override { return false; }
  [[nodiscard]] bool is_alive() const override { return store_.is_alive(); }

  std::uint64_t size_of(const std::string& name, const std::stop_token& stop) override {
    return or_if_missing(std::uint64_t{0}, [&] { return file_transfer(stop).size_of(name); });
  }

  std::vector<runtime::ScratchEntry> list(const std::string& name, bool with_links,
                                          const std::stop_token& stop) override {
    std::vector<runtime::ScratchEntry> entries = file_transfer(stop).list(name, with_links);
    if (std::ranges::all_of(entries, is_plain_name, &runtime::ScratchEntry::path)) return entries;
    throw Error(ErrorCode::permission_denied, "the node named a file outside the trial's folder.");
  }

  void follow(const std::string& name, Progress& progress, const Take& take,
              const std::stop_token& stop) override {
    try {
      file_transfer(stop).follow(name, progress, take);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::not_found) throw;
    }
  }

  Arrival fetch_rest(const std::string& name, Progress& progress, const Take& take,
                     const std::stop_token& stop) override {
    return or_if_missing(Arrival::missing, [&] {
      return file_transfer(stop).fetch_rest(name, progress, take) ? Arrival::whole
                                                                  : Arrival::differs;
    });
  }

  Arrival fetch(const std::string& name, bool is_sparse, OutputFile& target,
                const std::stop_token& stop) override {
    Progress progress;
    const Take write = [&](std::string_view chunk) { target.write(chunk); };
    const Take skip_zeros = [&](std::string_view chunk) {
      write_sparse(target.fd(), chunk, write);
    };
    return fetch_rest(name, progress, is_sparse ? skip_zeros : write, stop);
  }

  void write_folder(const fs::path& source, const std::string& name,
                    const std::stop_token& stop) override {
    FileTransfer sender = file_transfer(stop);
    send_tree(sender, source, name);
  }

  void write_file(const fs::path& source, const std::string& name,
                  const std::stop_token& stop) override {
    file_transfer(stop).send(name, source);
  }

  void make_folder(const std::string& name, const std::stop_token& stop) override {
    file_transfer(stop).make_folder(name);
  }

  void remove(const std::string& name, const std::stop_token& stop) override {
    file_transfer(stop).remove(name);
  }

 private:
  [[nodiscard]] FileTransfer file_transfer(const std::stop_token& stop) const {
    return {*store_.client, {.scope = scope_, .stop = stop, .is_node_alive = store_.is_alive}};
  }

  NodeStore store_;
  std::string scope_;
};

}  // namespace

std::shared_ptr<Scratch> distant_scratch(NodeStore store, std::string scope) {
  return std::make_shared<DistantScratch>(std::move(store), std::move(scope));
}

}  // namespace tuned::tune::detail
