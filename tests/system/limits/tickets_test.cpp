#include "runtime/auth/ticket.hpp"
#include "tests/support/process.hpp"
#include "tests/support/temporary_folder.hpp"
#include "tests/tune/checks.hpp"

namespace tuned::testing {
namespace {

using runtime::Ticket;
using ::testing::AllOf;
using ::testing::HasSubstr;

std::string fixture(int format) { return FIXTURES "ticket-" + std::to_string(format); }

TEST(TicketFormat, EachThatWasEverWrittenIsStillRead) {
  for (int format = 1; format <= Ticket::format; ++format) {
    const Ticket ticket = Ticket::read(fixture(format));
    EXPECT_EQ(ticket.holder, "ada");
    EXPECT_EQ(ticket.head.address, "127.0.0.1:7000");
    EXPECT_EQ(ticket.head.public_key, std::string(32, '\1'));
    EXPECT_EQ(ticket.keys.secret_key, std::string(32, '\2'));
  }
  EXPECT_EQ(Ticket::read(fixture(1)).text(), text_of(fixture(Ticket::format)));
}

TEST(TicketFormat, ANewerOneIsRefusedByNameAndLeftUntouched) {
  const std::string next = std::to_string(Ticket::format + 1);
  const std::string text = "tuned-ticket " + next + "\nwhatever comes next\n";
  for (const char* name : {"head.key", "admin.ticket", "node.ticket"}) {
    const TemporaryFolder state;
    const std::string file = state / name;
    write_text(file, text);
    for (std::vector<std::string> command :
         {std::vector<std::string>{"head", "--listen", "127.0.0.1:0", "--state", state.path()},
          {"node", "--join", file},
          {"status", "--cluster", file}}) {
      command.insert(command.begin(), tuned_binary());
      const Finished refused = run(command);
      EXPECT_EQ(refused.status, 2) << command[1];
      EXPECT_THAT(refused.err, AllOf(HasSubstr(file), HasSubstr("is a ticket of format " + next),
                                     HasSubstr("up to format " + std::to_string(Ticket::format)),
                                     HasSubstr("Use the head's version of tuned")));
      EXPECT_EQ(text_of(file), text);
    }
  }
}

}  // namespace
}  // namespace tuned::testing
