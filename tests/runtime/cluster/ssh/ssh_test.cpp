// tuned up and tuned down, through real sshds on separate hosts.
#include <fmt/format.h>

#include "tests/runtime/cluster/outcomes.hpp"
#include "tests/system/hosts/on_hosts.hpp"

namespace tuned::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Key;
using ::testing::Not;

/// Only the desk has tuned, and a key for the others.
class Ssh : public OnHosts {
 protected:
  void SetUp() override {
    OnHosts::SetUp();
    if (IsSkipped()) return;
    desk = &network().add("desk");
    program_ = desk->install_tuned(".local");
    desk->install(EXAMPLES "clusters/lab.yaml", "lab.yaml");
    desk->install(EXAMPLES "tutorial", "tutorial");
    desk->shell("mkdir .ssh; ssh-keygen -q -t ed25519 -N '' -f .ssh/lab");
  }

  Host& add_server(const std::string& name, const std::string& user, int port = 22) {
    Host& host = network().add(name);
    host.shell(
        fmt::format("mkdir .ssh; echo '{}' >.ssh/authorized_keys", desk->read(".ssh/lab.pub")));
    const std::string key = host.as_root(fmt::format(R"sh(
      sed -i 's/^{0}:/{1}:/' /etc/passwd
      echo 'sshd:x:100:100::/run/sshd:/bin/false' >>/etc/passwd
      mkdir -p /run/sshd
      ssh-keygen -q -t ed25519 -N '' -f /etc/host_key
      /usr/sbin/sshd -f /dev/null -h /etc/host_key -p {2} -o PidFile=/run/sshd.pid
      until [ -s /run/sshd.pid ]; do sleep 0.1; done
      cut -d ' ' -f 1,2 /etc/host_key.pub)sh",
                                                     name, user, port));
    desk->as_root(fmt::format("echo {} {} >>/etc/hosts", host.address(), name));
    desk->shell(fmt::format("printf '{0},{1},[{0}]:{2} {3}' >>.ssh/known_hosts", name,
                            host.address(), port, key));
    return host;
  }

  Finished tuned(std::vector<std::string> words) {
    words.insert(words.begin(), program_);
    Process& process = desk->start(words, {.env = {{"TUNED_CLUSTER", ticket}}});
    return {process.wait(4 * patience), process.out(), process.err()};
  }

  Finished up(const std::string& file) {
    Finished started = tuned({"up", file, "--json"});
    ticket = nlohmann::json::parse(started.out).at("ticket");
    return started;
  }

  std::map<std::string, nlohmann::json> nodes() {
    return live_nodes_in(tuned({"nodes", "--json"}).out);
  }

  static bool runs_tuned(const Host& host) {
    return std::ranges::any_of(descendants_of(host.pid()), [](const ProcessRow& process) {
      return process.command_line.find("tuned") != std::string::npos;
    });
  }

  Host* desk = nullptr;
  std::string ticket;

 private:
  std::string program_;
};

TEST_F(Ssh, TheManualsClusterStartsOnHostsThatLackTunedAndItsLibraries) {
  Host& hub = add_server("hub", "ada");
  Host& bench = add_server("bench", "ada");
  Host& tower = add_server("tower", "lab", 2222);
  tower.as_root(
      R"sh(for library in /usr/lib/*/libcaf_core.so* /usr/lib/*/libzmq.so* /usr/lib/*/libpgm*; do
    mount --bind /dev/null "$library"
  done)sh");

  const Finished first = up("lab.yaml");
  ASSERT_EQ(first.status, 0) << first.err;
  EXPECT_THAT(first.err, HasSubstr("tower: copying tuned"));
  const nlohmann::json big = nodes().at("tower");
  EXPECT_EQ(big.at("total").at("cpus"), 8);
  EXPECT_EQ(big.at("labels").at("room"), "basement");
  EXPECT_THAT(tuned({"env", "DATA", "TMPDIR"}).out,
              AllOf(HasSubstr("/srv/data"), HasSubstr("/home/tower/scratch")));

  const Finished search = tuned({"run", "tutorial/search.yaml", "--storage", "results", "--json"});
  ASSERT_EQ(search.status, 0) << search.err;
  EXPECT_THAT(search.out, HasSubstr("\"tower\""));

  bench.shell("kill $(cut -d ' ' -f 1 .tuned-cluster/lab@hub/bench/state/pid)");
  ASSERT_TRUE(eventually([&] { return !runs_tuned(bench); }));
  const Finished second = up("lab.yaml");
  EXPECT_EQ(states_in(second.out),
            (States{{"head", "running"}, {"bench", "started"}, {"tower", "running"}}));
  EXPECT_THAT(second.err, Not(HasSubstr("copying")));

  EXPECT_EQ(tuned({"down", "lab.yaml"}).status, 0);
  for (const Host* host : {&hub, &bench, &tower}) {
    EXPECT_TRUE(eventually([&] { return !runs_tuned(*host); })) << host->name();
  }
}

TEST_F(Ssh, NoTicketOrVariableIsOnACommandLine) {
  add_server("hub", "ada");
  Host& bench = add_server("bench", "ada");
  desk->as_root(R"sh(
    cp /usr/bin/ssh /tmp/ssh
    printf '#!/bin/sh\necho "$*" >>/home/desk/lines\nexec /tmp/ssh "$@"\n' >/tmp/spy
    chmod 755 /tmp/spy
    mount --bind /tmp/spy /usr/bin/ssh)sh");
  desk->write("c.yaml", R"({name: c, head: hub, nodes: [bench],
    defaults: {user: ada, key: .ssh/lab, env: {PASSWORD: swordfish}}})");
  ASSERT_EQ(up("c.yaml").status, 0);

  std::string lines = desk->read("lines");
  for (const ProcessRow& process : descendants_of(bench.pid())) lines += process.command_line;
  ASSERT_THAT(lines, AllOf(HasSubstr("-- bench"), HasSubstr("--join=")));
  EXPECT_THAT(lines, Not(HasSubstr("swordfish")));
  std::istringstream words(bench.read(".tuned-cluster/c@hub/bench/node.ticket"));
  int keys = 0;
  for (std::string word; words >> word;) {
    if (word.size() < 40) continue;
    ++keys;
    EXPECT_THAT(lines, Not(HasSubstr(word)));
  }
  EXPECT_GT(keys, 0);
}

TEST_F(Ssh, EachHostThatFailsIsNamedWithItsCause) {
  add_server("hub", "ada");
  add_server("stranger", "ada");
  desk->shell("sed -i /^stranger/d .ssh/known_hosts");
  desk->write("c.yaml", R"(
name: c
defaults: {user: ada, key: .ssh/lab}
head: hub
nodes:
  - {name: good, host: hub}
  - {name: wrong-user, host: hub, user: nobody}
  - {name: wrong-port, host: hub, port: 23}
  - {name: no-folder, host: hub, folder: /usr/none}
  - stranger
  - nowhere
)");
  const Finished started = up("c.yaml");
  EXPECT_EQ(started.status, 1);
  const States errors = states_in(started.out, "error");
  EXPECT_THAT(errors.at("wrong-user"), HasSubstr("a login without a password"));
  EXPECT_THAT(errors.at("wrong-port"), HasSubstr("Connection refused"));
  EXPECT_THAT(errors.at("no-folder"), HasSubstr("cannot make the folder /usr/none"));
  EXPECT_THAT(errors.at("stranger"), HasSubstr("Log in once"));
  EXPECT_THAT(errors.at("nowhere"), HasSubstr("Could not resolve"));
  EXPECT_THAT(nodes(), ElementsAre(Key("good"), Key("head")));
}

TEST_F(Ssh, RaysFileStartsACluster) {
  const Host& hub = add_server("hub", "ada");
  const Host& bench = add_server("bench", "ada");
  desk->write("ray.yaml", fmt::format(R"(
cluster_name: old
provider:
  type: local
  head_ip: {}
  worker_ips: [{}]
auth:
  ssh_user: ada
  ssh_private_key: ~/.ssh/lab
setup_commands: [echo all >>marks]
worker_setup_commands: [echo worker >>marks; exit 0]
head_start_ray_commands: [ray start --head]
)",
                                      hub.address(), bench.address()));
  const Finished started = up("ray.yaml");
  ASSERT_EQ(started.status, 0) << started.err;
  EXPECT_THAT(started.err, HasSubstr("ignored: head_start_ray_commands\n"));
  EXPECT_THAT(nodes(), ElementsAre(Key(bench.address()), Key("head")));
  EXPECT_EQ(hub.read("marks"), "all\n");
  EXPECT_EQ(bench.read("marks"), "all\nworker\n");
}

}  // namespace
}  // namespace tuned::testing
