#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/client/connection/reference_counts.hpp"
#include "tests/system/simulation/program.hpp"

namespace tuned::simulation {

/// A program or a worker that puts objects, drops them, and passes them to actors at random.
class Holder : public Program {
 public:
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  ~Holder() override;

 protected:
  using Kind = runtime::ReferenceCounts::Await;
  using Loans = std::map<std::uint64_t, std::vector<proto::Reference>>;

  using Program::Program;

  /// Before the rest, with its name in a proto::Stamp.
  void begin(const std::string& process) { counts_ = runtime::ReferenceCounts(process); }
  [[nodiscard]] runtime::ReferenceCounts& counts() { return counts_; }
  /// What a connection's own thread does. False where the process waits for the head.
  [[nodiscard]] bool keep_up();
  void on_state(const proto::FromHead& message) override;

  void watch(const std::string& actor);
  void put(Node& node);
  void drop_one();
  void drop_all();
  void call_one(bool needs_task);
  /// Makes a new link in place of one.
  void cut_one();
  [[nodiscard]] bool has_open_calls() const;
  void report_last();

  void keep(const Handle& handle);
  /// Some of its handles, each counted once more and noted in `loan`.
  [[nodiscard]] std::vector<Handle> lend(std::vector<proto::Reference>& loan);
  /// With no `report` and Kind::REPORT, the receiver needs them no longer.
  void end_loan(const std::vector<proto::Reference>& loan, const std::string& receiver,
                Kind::Kind kind, std::uint64_t report = 0);

 private:
  struct Callee {
    std::string worker;
    std::shared_ptr<DirectLink> link;
    Loans loans;
  };

  void on_news(const proto::ReferenceNews& news) final;
  void on_back() final;
  void send_report(std::optional<proto::ReferenceReport> report);
  void share(const std::string& id);
  void read_answer(Callee& callee);
  void dial(Callee& callee);
  void close(Callee& callee);

  runtime::ReferenceCounts counts_{""};
  std::vector<Handle> handles_;
  /// Objects that it drops by itself, with their nodes.
  std::map<std::string, std::string> unsent_;
  std::map<std::string, Callee> callees_;  ///< By actor.
  std::uint64_t last_call_ = 0;
  std::uint64_t fence_ = 0;
  bool awaits_head_ = false;
};

}  // namespace tuned::simulation
