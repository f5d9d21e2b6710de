// Storage, where a node has stopped answering or has dropped its files.
#include <sys/wait.h>

#include <csignal>
#include <tuned/tuned.hpp>

#include "runtime/client/connection/connection.hpp"
#include "runtime/extension/file_transfer.hpp"
#include "runtime/proto/convert.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/tune/checks.hpp"
#include "tune/storage/transfer/transfer.hpp"
#include "tune/storage/transfer/transfer_queue.hpp"

namespace tuned::tune::detail {
namespace {

class StorageOfALostNode : public ::testing::Test {
 protected:
  std::shared_ptr<Scratch> scratch_on(const std::string& name) {
    const auto& context = tuned::detail::use(tuned::detail::Access::of(cluster), "Cluster");
    tuned::proto::ToHead question;
    question.mutable_list_nodes();
    const tuned::proto::Reply reply = context.connection->head().ask(std::move(question));
    const auto node = std::ranges::find(reply.nodes(), name, &tuned::proto::NodeRow::name);
    return distant_scratch({runtime::node_store(context, runtime::from_proto(node->store())).client,
                            [this] { return ++questions < 2; }},
                           net::random_id());
  }

  testing::TestCluster daemons;
  Cluster cluster = connect(daemons.ticket());
  testing::TemporaryFolder folder;
  std::atomic<int> questions = 0;
};

TEST_F(StorageOfALostNode, WaitsForAFrozenOneOnlyUntilTheHeadHasLostItOnThisHostOrAnother) {
  for (const char* name : {"a", "b"}) {
    SCOPED_TRACE(name);
    const std::shared_ptr<Scratch> scratch = scratch_on(name);
    ASSERT_TRUE(scratch->list("trial", false, {}).empty());
    testing::Process& node = daemons.daemon(name);
    node.signal(SIGSTOP);
    siginfo_t stopped{};
    ::waitid(P_PID, static_cast<id_t>(node.pid()), &stopped, WSTOPPED | WNOWAIT);
    questions = 0;
    std::vector<ErrorCode> faults;
    TransferQueue transfer_queue([] {});
    for (int trial = 0; trial < 10; ++trial) {  // More than run at once.
      transfer_queue.run(
          {trial, scratch.get(),
           [scratch](const TransferOptions& effort) {
             return effort.may_wait && scratch->list("trial", false, effort.stop).empty();
           },
           [&](const std::optional<Error>& fault) { faults.push_back(fault.value().code()); }});
    }
    ASSERT_TRUE(testing::eventually([&] {
      transfer_queue.check_nodes();
      for (const TransferQueue::Completion& sequel : transfer_queue.take_sequels()) sequel();
      return faults.size() == 10;
    }));
    EXPECT_GE(questions, 2) << "it was alive at first";
    EXPECT_THAT(faults, ::testing::Each(ErrorCode::unavailable));
  }
}

TEST_F(StorageOfALostNode, DoesNotTakeFilesThatItHasDroppedForAnEmptyCheckpointOrNoOutput) {
  Transfer transfer(scratch_on("b"), {0, 0}, folder.path(), true, 1U << 20U);
  testing::refusal(ErrorCode::not_found, [&] { transfer.fetch_checkpoint(1, 1, {}); });
  EXPECT_THAT(testing::names_in(folder.path()), ::testing::IsEmpty());
  testing::refusal(ErrorCode::not_found, [&] { return transfer.collect({.may_wait = true}); });
}

}  // namespace
}  // namespace tuned::tune::detail
