#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "runtime/auth/redial.hpp"
#include "runtime/client/connection/open_requests.hpp"
#include "tests/system/simulation/world.hpp"

namespace tuned::simulation {

/// A job, and its link to the head. It checks that what it has made stays until it lets go of it.
class Program : public Process {
 public:
  Program(World& world, const std::string& user);
  /// The connection of a worker, which is part of a job that it has not made.
  Program(World& world, const proto::WorkerIdentity& worker);

  void on_second() override;
  /// It has done its work, had an answer to every request, and closed its job.
  [[nodiscard]] bool is_done() const { return is_done_; }

 protected:
  using OnReply = std::function<void(const proto::Reply&)>;

  /// Once it has a job.
  virtual void act() = 0;
  virtual void on_state(const proto::FromHead& message) = 0;
  /// One without handles has only fences to pass.
  virtual void on_news(const proto::ReferenceNews& news);
  virtual void on_back() {}

  void tell(proto::ToHead message, OnReply on_reply = {});
  /// Sends the request that makes `id`, which must then be in the journal until let_go().
  void make(runtime::Entry kind, const std::string& id, proto::ToHead message, OnReply then = {});
  void let_go(const std::string& id);
  void unfollow(const std::string& id) { open_requests_.forget(id); }
  void leave();
  [[nodiscard]] proto::Demand demand(const std::string& scope,
                                     const runtime::Amounts& amounts) const;
  [[nodiscard]] const std::string& job() const { return job_; }
  /// Whether the head may have ended its things without being asked.
  [[nodiscard]] bool is_excused() const {
    return was_long_cut() || world().has_lost_power() ||
           (!identity().worker.empty() && world().may_lose_work());
  }
  [[nodiscard]] bool is_away() const { return is_away_; }
  /// It may hear of that actor or lease, and no other program is to meddle with it.
  void adopt(const std::string& id) { own_ids_.insert(id); }
  [[nodiscard]] bool owns(const std::string& id) const { return own_ids_.contains(id); }
  [[nodiscard]] std::string new_id();

 private:
  void work() final;
  void on_dialled() final;
  void on_message(proto::FromHead& message) final;
  void on_closed() final;

  runtime::Redial redial_;
  runtime::OpenRequests open_requests_;
  std::map<std::uint64_t, OnReply> requests_;
  std::uint64_t last_request_ = 0;
  std::uint64_t last_report_ = 0;
  std::string job_;
  std::set<std::string> own_ids_;
  std::set<std::string> wanted_;
  std::map<std::string, runtime::Entry> made_;
  bool is_away_ = false;
  bool is_leaving_ = false;
  bool is_done_ = false;
};

}  // namespace tuned::simulation
