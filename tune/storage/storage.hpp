#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuned/error.hpp>

#include "tune/storage/claim.hpp"
#include "tune/storage/record.hpp"
#include "tune/storage/transfer.hpp"
#include "tune/storage/trial_folder.hpp"

namespace tuned::tune::detail {

/// One experiment's record and results folder. Members wait for disks and nodes, and throw nothing:
/// after a `failure` in an answer, only a Close is carried out.
class Storage {
 public:
  using StoreAt = std::function<std::shared_ptr<runtime::StoreClient>(const net::Endpoint&)>;

  explicit Storage(StoreAt store_at) : store_at_(std::move(store_at)) {}

  /// Carries out and commits all of `request`.
  [[nodiscard]] proto::FromStorage handle(const proto::ToStorage& request);
  /// For about once a second: brings logs and tables up to date.
  [[nodiscard]] proto::FromStorage refresh();

 private:
  using Clock = std::chrono::steady_clock;

  /// A trial whose attempt has not been concluded.
  struct Active {
    TrialFolder folder;
    std::optional<Transfer> transfer{};
    std::optional<Error> fault{};  ///< Why some of this attempt's files could not be moved.
    bool is_unreachable = false;   ///< Its logs wait for its end, so that it holds up no other.
  };

  /// Makes what `work` throws the answer's failure.
  void guard(const std::function<void()>& work);
  void carry_out(const proto::Entry& entry);
  void open(const proto::Open& request);
  void read_history();
  void start(const proto::Start& request);
  void secure(const proto::Secure& request);
  void conclude(const proto::Conclude& request);
  void close(const proto::Close& request);

  Active& activate(int trial_id);
  [[nodiscard]] std::shared_ptr<Scratch> scratch_at(const proto::Place& place);
  proto::Receipt& add_receipt(proto::Receipt::Kind kind, int trial_id, int attempt,
                              const std::optional<Error>& fault);

  StoreAt store_at_;
  std::string scope_;
  proto::Identity identity_;
  std::optional<Claim> claim_;
  std::optional<Record> record_;  ///< Set only once it is known to be this experiment's.
  std::map<int, Active> active_;
  std::map<std::string, std::shared_ptr<Scratch>> scratches_;
  bool has_started_a_trial_ = false;
  bool has_failed_ = false;
  bool is_summary_stale_ = false;
  Clock::time_point next_summary_;
  proto::FromStorage answer_;
};

}  // namespace tuned::tune::detail
