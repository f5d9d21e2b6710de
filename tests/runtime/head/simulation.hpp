#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "runtime/head/head.hpp"

namespace tuned::runtime {

inline Amounts cpus(int count) { return {.cpus = count * Amounts::one}; }

/// A head, with nodes that start and stop workers at once, and programs that do as a test says.
class Simulation {
 public:
  /// A job or an experiment, and the link on which it asks.
  struct Owner {
    PeerId peer{};
    std::string scope;
  };

  struct Ask {
    Work work = Work::trial;
    std::vector<Amounts> bundles{cpus(1)};
    Strategy strategy = Strategy::pack;
    proto::Placement placement;
  };

  struct Thing {
    Owner owner;
    Ask ask;
    std::string scope;
    std::string group;
    std::string worker;
    std::string node;  ///< The worker's.
    bool is_placed = false;
    bool is_recalled = false;
  };

  Simulation();

  void add_node(const std::string& name, const Amounts& total,
                const proto::Platform& platform = {});
  void lose_node(const std::string& name);
  void add_user(const std::string& name, double weight);
  void remove_user(const std::string& name);
  /// Adds the user, where there is none of that name.
  Owner job(const std::string& user);
  Owner experiment(const Owner& job);
  /// For what the worker of `id` starts.
  Owner inside(const std::string& id);

  std::string ask(const Owner& owner, const Ask& ask);
  void end(const std::string& id);
  /// The worker of `id` begins to wait.
  void lend(const std::string& id, const std::vector<std::string>& actors = {});
  /// Its wait ends.
  void resume(const std::string& id);
  /// The trial `id` can checkpoint.
  void offer_to_leave(const std::string& id);
  void pass_seconds(int count);
  void tick() { carry_out(head_.on_tick()); }

  /// Throws where the head refuses.
  proto::Reply request(PeerId peer, proto::ToHead message);
  proto::Reply why(const Owner& asker, const std::string& start = {});
  /// As `tuned jobs` has it.
  proto::JobRow usage(const Owner& owner);
  /// By node, from where the workers and bundles are, and not from the head's own sums.
  std::map<std::string, Amounts> in_use();

  [[nodiscard]] const std::map<std::string, Thing>& things() const { return things_; }
  [[nodiscard]] const Thing& operator[](const std::string& id) const { return things_.at(id); }

  static constexpr PeerId admin{1};

 private:
  PeerId connect(Identity identity);
  std::string new_id();
  void say(PeerId peer, const proto::ToHead& message);
  void carry_out(Head::Actions actions);
  void on_send(const Send& send);
  void on_group_event(const TellGroup& tell);

  std::uint64_t last_id_ = 0;
  std::uint64_t last_peer_ = 0;
  Head head_{{.random = {.id = [this] { return new_id(); },
                         .keys =
                             [this] {
                               return net::KeyPair{new_id(), new_id()};
                             }}}};
  std::map<std::string, PeerId> nodes_;
  std::map<PeerId, std::string> users_of_peers_;
  std::set<std::string> users_{std::string(admin_name)};
  std::map<std::string, GroupLife> groups_;
  std::map<std::string, Thing> things_;
  std::deque<HeadAction> pending_;
  proto::Reply reply_;
};

}  // namespace tuned::runtime
