#include <future>

#include "tests/runtime/store/cutting_proxy.hpp"
#include "tests/support/process.hpp"
#include "tests/tune/experiment/run_test.hpp"
#include "tune/storage/storage.hpp"
#include "tune/storage/upload/mirror.hpp"
#include "tune/web/page.hpp"

namespace tuned::testing {
namespace {

using tune::trainable;
using Contents = std::map<std::string, std::string>;

/// All but the record, whose bytes may differ, and the marker.
Contents contents_of(const fs::path& dir) {
  Contents contents;
  for (const auto& entry : fs::recursive_directory_iterator(dir)) {
    const std::string name = entry.path().lexically_relative(dir);
    if (name == ".tuned-mirror") continue;
    contents[name] = entry.is_directory() || name == "experiment.db" ? "" : text_of(entry);
  }
  return contents;
}

bool has_rclone() { return testing::run({"rclone", "version"}).status == 0; }

/// Saves twice, and in between waits for the file `gate` + its id, where `gate` is not empty.
void save_twice(Trial& trial, const std::string& gate) {
  const auto save = [&](const fs::path& to) { write_text(to / "w/-a: b*", "weights"); };
  if (!trial.checkpoint()) trial.report({{"loss", 2}}, save);
  if (!gate.empty() && !eventually([&] { return fs::exists(gate + std::to_string(trial.id())); })) {
    throw std::runtime_error("the gate stayed shut");
  }
  trial.report({{"loss", 1}}, save);
  write_text("out/.tuned-own", "output");
  std::puts("log");
}

class Upload : public RunTest {
 protected:
  tune::Results search(int trials, const std::string& upload, const std::string& wait = "") {
    return run(trainable(save_twice, wait), {},
               {.name = "x", .num_samples = trials, .max_concurrent_trials = 1, .upload = upload});
  }

  fs::path mirror = folder / "-up: here/x";
  std::string gate = folder / "gate";
};

/// With true, the folder is reached through rclone.
class UploadTo : public Upload, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    if (!GetParam()) return;
    ::setenv("RCLONE_CONFIG", (folder / "rclone.conf").c_str(), 1);
    if (!has_rclone()) GTEST_SKIP() << "rclone is not installed";
    upload = ":local:" + upload;
    for (const char* habit : habits) ::setenv(habit, "true", 1);
  }

  void TearDown() override {
    for (const char* habit : habits) ::unsetenv(habit);
  }

  /// Settings that a person may have made for other uses of rclone.
  static constexpr std::array habits{"RCLONE_PROGRESS", "RCLONE_INTERACTIVE",
                                     "RCLONE_DELETE_EXCLUDED"};
  std::string upload = mirror.parent_path();
};
INSTANTIATE_TEST_SUITE_P(Folder, UploadTo, ::testing::Bool(),
                         [](const auto& each) { return each.param ? "rclone" : "plain"; });

TEST_P(UploadTo, TheMirrorFollowsTheRunAndSparesWhatIsNotItsOwn) {
  auto running = std::async(std::launch::async, [&] { return search(1, upload, gate); });
  ASSERT_TRUE(eventually([&] { return fs::exists(mirror / "trials/000000/checkpoint_000001/w"); }));
  const std::vector<std::string> notes{"notes", "trials/000000/checkpoint_000001_notes/a"};
  for (const std::string& name : notes) write_text(mirror / name, "mine");
  write_text(gate + "0", "");
  const fs::path dir = running.get().dir();
  for (const std::string& name : notes) {
    EXPECT_EQ(text_of(mirror / name), "mine");
    write_text(dir / name, "mine");
  }
  EXPECT_EQ(contents_of(mirror), contents_of(dir));
  EXPECT_THAT(names_in(mirror / "trials/000000", "checkpoint"),
              ElementsAre("checkpoint_000001_notes", "checkpoint_000002"));

  fs::remove_all(dir / "trials/000000/checkpoint_000002");  // To save space.
  search(1, upload, gate);
  EXPECT_TRUE(fs::exists(mirror / "trials/000000/checkpoint_000002/w"));
}

TEST_P(UploadTo, TheMirrorHasATrialsLinksAndLosesWhatTheTrialRemoves) {
  const auto work = [](Trial& trial, const fs::path& there) {
    for (const char* name : {"e1/[w] *", "spared"}) write_text(name, "1");
    fs::create_symlink("e1/[w] *", "best");
    fs::create_symlink("spared", "gone");
    trial.report({{"loss", 2}}, [](const fs::path& to) { write_text(to / "w", ""); });
    if (!eventually([&] { return text_of(there / "best") == "1" && fs::exists(there / "gone"); })) {
      throw std::runtime_error("no link was uploaded");
    }
    write_text(there / "mine", "");
    for (const char* name : {"e1", "best", "gone"}) fs::remove_all(name);
    write_text("e2/w", "second");
    fs::create_symlink("e2/w", "best");
    fs::create_directory_symlink("e2", "latest");
  };
  const fs::path there = mirror / "trials/000000";
  const auto search = [&] {
    return run(trainable(work, there), {}, {.name = "x", .upload = upload});
  };
  fs::remove(search().best().dir / "spared");  // To save space.
  search();
  EXPECT_EQ(text_of(there / "best"), "second");
  EXPECT_EQ(fs::is_symlink(there / "best"), !GetParam());
  EXPECT_EQ(fs::exists(there / "latest/w"), !GetParam());
  for (const char* name : {"e1/[w] *", "gone"}) EXPECT_FALSE(fs::exists(there / name)) << name;
  for (const char* name : {"mine", "spared"}) EXPECT_TRUE(fs::exists(there / name)) << name;
}

TEST_P(UploadTo, ATrialThatStartsAfreshLeavesNoOldFileInTheMirror) {
  const auto work = [](Trial& trial) {
    write_text(trial.attempt() == 0 ? "old" : "new", "");
    return trial.attempt() == 0 ? throw std::runtime_error("once") : 1.0;
  };
  const tune::Trainable what = trainable(work);
  run(what, {}, {.name = "x", .upload = upload});
  ASSERT_TRUE(fs::exists(mirror / "trials/000000/old"));
  const fs::path dir =
      run(what, {}, {.name = "x", .upload = upload, .retry_failed = true}).best().dir;
  EXPECT_EQ(contents_of(mirror / "trials/000000"), contents_of(dir));
}

TEST_P(UploadTo, AFileThatIsDeletedFromACheckpointToSaveSpaceStaysInTheMirror) {
  const fs::path dir = search(1, upload).dir();
  const Contents before = contents_of(mirror);
  ASSERT_TRUE(fs::remove(dir / "trials/000000/checkpoint_000002/w/-a: b*"));
  search(1, upload);
  EXPECT_EQ(contents_of(mirror), before);
}

TEST_P(UploadTo, ACheckpointThatIsSavedAgainKeepsNothingOfTheFirst) {
  const auto work = [](Trial& trial) {
    trial.report({{"loss", 1}}, [&](const fs::path& to) {
      write_text(to / std::to_string(trial.attempt()), "weights");
    });
  };
  const fs::path checkpoint = "trials/000000/checkpoint_000001";
  const tune::Trainable what = trainable(work);
  run(what, {}, {.name = "x", .upload = upload});
  // As if it had been interrupted, and had lost its checkpoint.
  fs::remove_all(storage / "x" / checkpoint);
  runtime::Database(storage / "x/experiment.db")
      .run_script("UPDATE trials SET state = 'pending'; DELETE FROM ends");
  write_text(mirror / ".tuned-mirror", lines_of(mirror / ".tuned-mirror").at(0) + "\n0\n");
  run(what, {}, {.name = "x", .upload = upload});
  EXPECT_THAT(names_in(mirror / checkpoint, ""), ElementsAre("1"));
}

TEST_P(UploadTo, AnOlderCopyOfTheExperimentCannotSetTheMirrorBack) {
  search(1, upload);
  fs::copy(storage, folder / "older", fs::copy_options::recursive);
  search(2, upload);
  const Contents before = contents_of(mirror);
  storage = folder / "older";
  EXPECT_THAT(refusal(ErrorCode::already_exists, [&] { return search(1, upload); }),
              HasSubstr("with 2 finished trials where storage has 1"));
  EXPECT_EQ(contents_of(mirror), before);
}

TEST_P(UploadTo, ACopyThatHasGoneItsOwnWayCannotOverwriteTheMirrorHoweverFarItIs) {
  search(1, upload);
  fs::copy(storage, folder / "twin", fs::copy_options::recursive);
  search(2, upload);
  const Contents before = contents_of(mirror);
  const fs::path original = std::exchange(storage, folder / "twin");
  search(3, "");
  EXPECT_THAT(refusal(ErrorCode::already_exists, [&] { return search(4, upload); }),
              HasSubstr("another copy of this experiment"));
  EXPECT_EQ(contents_of(mirror), before);

  storage = original;
  search(3, "");
  const fs::path dir = search(4, upload).dir();
  EXPECT_EQ(contents_of(mirror), contents_of(dir));
}

TEST_P(UploadTo, OfTwoCopiesThatRunAtOnceTheFirstToUploadKeepsTheMirror) {
  search(1, upload);
  fs::copy(storage, folder / "twin", fs::copy_options::recursive);
  const tune::detail::ExperimentLock folder_lock(folder / "twin", "x");
  tune::detail::Record record(folder_lock.dir());
  tune::detail::Mirror twin(upload, folder_lock, record);
  search(1, upload);
  EXPECT_THAT(refusal(ErrorCode::already_exists, [&] { twin.finish(false); }),
              HasSubstr("another copy of this experiment"));
}

TEST(Lineage, HasOnlyThePartOfARunBeforeTheCopyWasTaken) {
  tune::detail::Lineage original("");
  const std::string run = original.add_run(0);
  tune::detail::Lineage copy(original.text());
  const std::string later = copy.add_run(3);
  EXPECT_TRUE(original.includes(run, 5));
  EXPECT_TRUE(copy.includes(run, 3));
  EXPECT_FALSE(copy.includes(run, 4));
  EXPECT_FALSE(original.includes(later, 3));
}

TEST_F(Upload, AnUploadAndARunInTheMirrorsFolderKeepEachOtherOut) {
  search(1, mirror.parent_path());
  {
    const auto uploading = tune::detail::folder_target(mirror.parent_path(), storage / "x")->lock();
    const tune::Options there{.name = "x", .storage = mirror.parent_path()};
    EXPECT_THAT(refusal(ErrorCode::already_exists,
                        [&] { return run(trainable(save_twice, gate), {}, there); }),
                HasSubstr("is being uploaded there"));
  }
  const tune::detail::ExperimentLock running(mirror.parent_path(), "x");
  refusal(ErrorCode::already_exists, [&] { return search(2, mirror.parent_path()); });
  EXPECT_THAT(names_in(mirror / "trials"), ElementsAre("000000"));
}

TEST_F(Upload, AMirrorWhoseTrialsAreAheadOfItsRecordGoesOnAndKeepsThem) {
  search(1, mirror.parent_path());
  write_text(mirror / "trials/000001/model", "arrived early");
  storage = folder / "fetched";
  fs::copy(mirror.parent_path(), storage, fs::copy_options::recursive);
  search(2, "");
  EXPECT_EQ(text_of(storage / "x/unrecorded/000001/model"), "arrived early");
}

TEST(Remotes, AreToldFromFoldersAsRcloneDoes) {
  for (const char* remote :
       {"s3:", "s3:a/b", ":local:/a", "gcs,service_account_file=/k.json:bucket",
        ":s3,endpoint='http://a/b':c"}) {
    EXPECT_TRUE(tune::detail::is_remote(remote)) << remote;
  }
  for (const char* path : {"backup", "a,b", "a,b/c", "./a:b", "/a,b:c", "a/b:c", "a\\b:c"}) {
    EXPECT_FALSE(tune::detail::is_remote(path)) << path;
  }
}

TEST(Remotes, AreNamedWithoutTheirParameters) {
  for (const char* remote : {"r:a", "r,flag:a", "r,file=/it's.json:a", "r,k='x:''y',l=\"z,:\":a"}) {
    EXPECT_EQ(tune::detail::rclone_target(remote, "x")->name(), "r:a/x") << remote;
  }
}

TEST_F(Upload, AConnectionStringWithASlashIsARemote) {
  ::setenv("RCLONE_CONFIG", (folder / "rclone.conf").c_str(), 1);
  if (!has_rclone()) GTEST_SKIP() << "rclone is not installed";
  write_text(folder / "rclone.conf", "[near]\ntype = alias\nremote = " + (folder / "not").native());
  search(1, "near,remote=" + (folder / "bucket").native() + ":prefix");
  EXPECT_TRUE(fs::exists(folder / "bucket/prefix/x/experiment.db"));
}

TEST_P(UploadTo, AnotherExperimentOfTheSameNameIsRefusedAndChangesNothing) {
  search(1, upload);
  const Contents before = contents_of(mirror);
  storage = folder / "other";
  EXPECT_THAT(refusal(ErrorCode::already_exists, [&] { return search(2, upload); }),
              HasSubstr("holds something other than this experiment"));
  fs::remove(mirror / ".tuned-mirror");
  refusal(ErrorCode::already_exists, [&] { return search(2, upload); });
  EXPECT_EQ(contents_of(mirror), before);
  EXPECT_FALSE(fs::exists(storage));
}

TEST_F(Upload, AMirrorCanBeRunFromItsCheckpointAndIsThenNoMirror) {
  auto running =
      std::async(std::launch::async, [&] { return search(1, mirror.parent_path(), gate); });
  ASSERT_TRUE(eventually([&] { return fs::exists(mirror / "experiment.db"); }));
  ASSERT_TRUE(eventually([&] { return !fs::exists(storage / "x/.tuned-upload"); }));
  const auto go_on = [](Trial& trial, const std::string& /*gate*/) {
    trial.report({{"loss", static_cast<double>(text_of(*trial.checkpoint() / "w/-a: b*").size())}});
  };
  const tune::TrialResult trial =
      run(trainable(go_on, gate), {},
          {.name = "x", .storage = mirror.parent_path(), .accept_earlier = true})
          .best();
  EXPECT_THAT(column_of(trial, "loss"), ElementsAre(2, 7));

  write_text(gate + "0", "");
  EXPECT_THAT(refusal(ErrorCode::already_exists, [&] { return running.get(); }),
              HasSubstr("All results are in"));
  EXPECT_THAT(column_of(trial, "loss"), ElementsAre(2, 7)) << "the first run left it alone";
  EXPECT_EQ(text_of(storage / "x/trials/000000/stdout.log"), "log\n");
}

TEST_F(Upload, ABadTargetIsRefusedBeforeAnyTrialStarts) {
  write_text(folder / "file", "");
  fs::create_directory_symlink(storage, folder / "alias");
  const auto refused = [&](ErrorCode code, const std::string& upload) {
    std::string message = refusal(code, [&] { return search(1, upload); });
    EXPECT_FALSE(fs::exists(storage)) << upload;
    return message;
  };
  for (const fs::path& inside : {storage, storage / "x/up", folder / "alias/up"}) {
    EXPECT_THAT(refused(ErrorCode::invalid_argument, inside), HasSubstr("overlap with storage"));
  }
  EXPECT_THAT(refused(ErrorCode::invalid_argument, folder / "file"), HasSubstr("Not a directory"));
  ::setenv("RCLONE_CONFIG", (folder / "rclone.conf").c_str(), 1);
  if (has_rclone()) {
    EXPECT_THAT(
        refused(ErrorCode::invalid_argument, "unknown,key='hush:hush':bucket"),
        AllOf(HasSubstr("cannot upload to unknown:bucket/x"), ::testing::Not(HasSubstr("hush"))));
    EXPECT_THAT(refused(ErrorCode::invalid_argument, "unknown://bucket"),
                HasSubstr("no remote named 'unknown'. Write upload as REMOTE:PATH"));
  }
  const std::string path = std::getenv("PATH");
  ::setenv("PATH", folder.path().c_str(), 1);
  EXPECT_THAT(refused(ErrorCode::not_found, "s3:bucket"),
              HasSubstr("rclone, which is not on PATH"));
  ::setenv("PATH", path.c_str(), 1);
}

TEST_F(Upload, ARunThatIsRefusedLeavesThePlaceFree) {
  EXPECT_THROW(run(trainable(save_twice, gate), {},
                   {.name = "x", .resources = {.cpus = 1e6}, .upload = mirror.parent_path()}),
               Error);
  EXPECT_FALSE(fs::exists(mirror));
}

TEST_F(Upload, ARunThatFailsBeforeAnyWorkerIsReadyLeavesThePlaceFree) {
  tune::detail::Storage keeper({}, tune::detail::write_report, [] {});
  tune::proto::ToStorage request;
  auto& open = *request.add_entries()->mutable_open();
  open.set_storage(storage);
  open.set_name("x");
  open.set_upload(mirror.parent_path());
  open.mutable_identity()->set_metric("loss");
  request.add_entries()->mutable_create();
  request.add_entries()->mutable_conclude()->mutable_trial()->set_state(
      static_cast<int>(TrialState::failed));
  ASSERT_EQ(keeper.handle(request).receipts_size(), 1);
  EXPECT_FALSE(
      eventually([&] { return fs::exists(mirror / "trials"); }, std::chrono::milliseconds(200)));
  request.Clear();
  request.add_entries()->mutable_close()->set_failed(true);
  EXPECT_TRUE(keeper.handle(request).closed());
  EXPECT_FALSE(fs::exists(storage));
  EXPECT_FALSE(fs::exists(mirror)) << "the next run would be refused";
}

TEST_F(Upload, OfTwoRunsThatFindThePlaceEmptyTheLoserLeavesTheMarkerAlone) {
  const tune::detail::ExperimentLock folder_lock(storage, "x");
  tune::detail::Record record(storage / "x");
  tune::detail::Mirror loser(mirror.parent_path(), folder_lock, record);
  write_text(mirror / ".tuned-mirror", "winner\n0\n");
  loser.withdraw();
  EXPECT_EQ(text_of(mirror / ".tuned-mirror"), "winner\n0\n");

  // A remote on which the other's marker lands just after this run's.
  write_text(folder / "bin/rclone", R"(#!/bin/sh
case "$*" in
  *" rcat "*) : > "$0.written";;
  *" cat "*) if [ -e "$0.written" ]; then echo winner; fi;;
esac
)");
  fs::permissions(folder / "bin/rclone", fs::perms::owner_all);
  const std::string path = std::getenv("PATH");
  ::setenv("PATH", (folder / "bin").c_str(), 1);
  refusal(ErrorCode::already_exists,
          [&] { const tune::detail::Mirror late("remote:", folder_lock, record); });
  ::setenv("PATH", path.c_str(), 1);
}

TEST_F(Upload, OneThatFailsForGoodIsToldAndTheNextRunMakesUpForIt) {
  const fs::path dir = search(2, mirror.parent_path()).dir();
  const Contents before = contents_of(dir);
  {
    const tune::detail::ExperimentLock folder_lock(storage, "x");
    tune::detail::Record record(dir);
    tune::detail::Mirror broken(mirror.parent_path(), folder_lock, record,
                                std::chrono::milliseconds(1));
    broken.finish(false);
    fs::remove_all(mirror.parent_path());
    write_text(mirror.parent_path(), "in the way");
    EXPECT_THAT(refusal(ErrorCode::unavailable, [&] { broken.finish(false); }),
                HasSubstr("All results are in " + dir.native()));
  }
  EXPECT_EQ(contents_of(dir), before);
  fs::remove(mirror.parent_path());
  search(2, mirror.parent_path());
  EXPECT_EQ(contents_of(mirror), before);
}

/// MinIO on loopback, known to rclone as `test:`.
class S3 : public Upload {
 protected:
  void SetUp() override {
    if (!has_rclone()) GTEST_SKIP() << "rclone is not installed";
    if (!install()) GTEST_SKIP() << "micromamba cannot install minio-server from conda-forge";
    listen_on_loopback(port_);
    door_.emplace(address(), std::numeric_limits<std::size_t>::max());
    write_text(folder / "rclone.conf",
               "[test]\ntype = s3\nprovider = Minio\nenv_auth = false\nregion = us-east-1\n"
               "access_key_id = tester\nsecret_access_key = only-for-tests\nendpoint = http://" +
                   door_->address() + '\n');
    ::setenv("RCLONE_CONFIG", (folder / "rclone.conf").c_str(), 1);
    ::unsetenv("AWS_CA_BUNDLE");
    start();
  }

  void start() {
    server_.emplace(std::vector<std::string>{minio_, "server", "--address", address(),
                                             "--certs-dir", folder / "certs", folder / "buckets"},
                    ProcessOptions{.env = {{"HOME", folder.path()},
                                           {"MINIO_ROOT_USER", "tester"},
                                           {"MINIO_ROOT_PASSWORD", "only-for-tests"},
                                           {"MINIO_UPDATE", "off"},
                                           {"MINIO_BROWSER", "off"},
                                           {"MINIO_CALLHOME_ENABLE", "off"}}});
    const auto said = [this] { return server_->out() + server_->err(); };
    ASSERT_TRUE(eventually([&] { return said().find("API: http") != std::string::npos; }))
        << said();
    door_->set_open(true);
  }

  void stop() {
    door_->set_open(false);
    server_.reset();
  }

  void hang_up_on_next(int connections) { door_->hang_up_on_next(connections); }

  static Finished rclone(std::vector<std::string> words) {
    words.insert(words.begin(), {"rclone", "--retries=1", "--low-level-retries=1"});
    return testing::run(std::move(words));
  }

 private:
  [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(port_); }

  bool install() {
    const char* const home = std::getenv("HOME");
    const fs::path place =
        (home != nullptr ? home : folder.path()) / fs::path(".cache/tuned/minio");
    minio_ = place / "bin/minio";
    if (fs::exists(minio_)) return true;
    fs::remove_all(place);  // An install that was cut short would make micromamba refuse.
    Process installer({"micromamba", "create", "-y", "-p", place, "--override-channels", "-c",
                       "conda-forge", "minio-server"});
    return eventually([&] { return !installer.running(); }, std::chrono::seconds(80)) &&
           fs::exists(minio_);
  }

  fs::path minio_;
  std::uint16_t port_ = 0;
  std::optional<Process> server_;
  /// Shut until the server is ready: before that, it would tell rclone to wait for a minute.
  std::optional<CuttingProxy> door_;
};

TEST_F(S3, TheMirrorEndsWholeAfterAnOutageAndCanBeContinued) {
  const std::string remote = "test:bucket/prefix";
  ::testing::internal::CaptureStderr();
  auto running = std::async(std::launch::async, [&] { return search(2, remote, gate); });
  EXPECT_TRUE(eventually([&] {
    return rclone({"lsf", remote + "/x"}).out.find("experiment.db") != std::string::npos;
  }));
  EXPECT_EQ(rclone({"lsf", "--dirs-only", remote + "/x/trials/000000"}).out,
            "checkpoint_000001/\n");
  stop();
  write_text(gate + "0", "");
  EXPECT_TRUE(eventually(
      [] { return text_of("/proc/self/fd/2").find("will be tried again") != std::string::npos; }));
  ::testing::internal::GetCapturedStderr();
  EXPECT_TRUE(
      eventually([&] { return fs::exists(storage / "x/trials/000001/checkpoint_000001"); }));
  write_text(gate + "1", "");
  start();
  const fs::path dir = running.get().dir();

  storage = folder / "fetched";
  ASSERT_EQ(rclone({"copy", remote + "/x", storage / "x"}).status, 0);
  EXPECT_EQ(contents_of(storage / "x"), contents_of(dir));
  write_text(gate + "2", "");
  const tune::Results more = search(3, remote, gate);
  EXPECT_THAT(each(more, &tune::TrialResult::attempts), ElementsAre(1, 1, 1));
  EXPECT_EQ(rclone({"cat", remote + "/x/trials.csv"}).out, text_of(more.dir() / "trials.csv"));
}

TEST_F(S3, AMarkerThatCannotBeReachedIsNotTakenForAMissingOne) {
  const auto target = tune::detail::rclone_target("test:bucket", "x");
  EXPECT_EQ(target->read_marker({}), "");
  target->write_marker("mine", {});
  for (int connections = 0; connections <= 6; ++connections) {
    hang_up_on_next(connections);
    try {
      EXPECT_EQ(target->read_marker({}), "mine") << connections;
    } catch (const Error& error) {
      EXPECT_GT(connections, 0);
      EXPECT_EQ(error.code(), ErrorCode::unavailable);
    }
  }
}

}  // namespace
}  // namespace tuned::testing
