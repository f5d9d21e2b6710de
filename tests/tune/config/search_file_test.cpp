#include "tune/config/search_file.hpp"

#include "runtime/config/quantities.hpp"
#include "tests/support/temporary_folder.hpp"
#include "tests/tune/checks.hpp"
#include "tune/storage/database/json.hpp"

namespace tuned::config {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class SearchFile : public ::testing::Test {
 protected:
  Search read(const std::string& text) {
    testing::write_text(folder / "s.yaml", text);
    return read_search(folder / "s.yaml");
  }

  std::string fault(const std::string& text, ErrorCode code = ErrorCode::invalid_argument) {
    return testing::refusal(code, [&] { return read(text); });
  }

  static std::string space_of(const Search& search) {
    std::string text;
    for (const auto& [name, domain] : search.space) text += name + tune::detail::exact_json(domain);
    return text;
  }

  testing::TemporaryFolder folder;
};

TEST_F(SearchFile, MeansTheSameHoweverItIsTyped) {
  const std::vector<std::string> texts{
      "command: p {x}\nspace:\n  x: {loguniform: [1e-5, 1]}\nmetric: a\nmode: max\nresources: "
      "{memory: 2G}\ntrial_timeout: 90m\n",
      "\xEF\xBB\xBF# \xe9\r\n---\r\ncommand: [p, {x}]\r\nspace:\r\n  x:\r\n    loguniform:\r\n    "
      "- 0.00001\r\n    - 1.\r\nmetric: a \r\n"
      "mode: Max\r\nresources: {memory: 2 GiB}\r\ntrial_timeout: 1h30m\r\nscheduler:\r\n\t\r\n",
      "{\n\t\"command\": \"p "
      "{x}\",\n\t\"space\":{\"x\":{\"loguniform\":[1E-05,\"1\"]}},\"metric\":\"a\",\"mode\":"
      "\"maximize\","
      "\"resources\":{\"memory\":2147483648},\"trial_timeout\":5400,\"seed\":null}",
      "command: >\r  p \\\r  {x}\rspace: {x: {<<: &a {loguniform: [1.0e-5, +1]}}}\rmetric: "
      "a\rmode: MAXIMISE\rresources: {memory: 2048mb}\r"
      "trial_timeout: 01:30:00\r...\r"};
  for (const std::string& text : texts) {
    const Search search = read(text);
    EXPECT_THAT(search.spec.words, ElementsAre("p", "{x}")) << text;
    EXPECT_EQ(space_of(search), R"(x{"loguniform":[1e-05,1.0]})");
    EXPECT_EQ(search.options.mode, tune::Mode::max);
    EXPECT_EQ(search.options.resources.memory_bytes, std::uint64_t{2} << 30U);
    EXPECT_EQ(search.options.trial_timeout.count(), 5400);
  }
}

TEST_F(SearchFile, AFaultHasItsLineAndItsLikelyFix) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"num_sample: 3", ":2: the key \"num_sample\" is unknown. Did you mean num_samples?"},
      {"n_trials: 3", "Write num_samples."},
      {"\ncommand: q", ":3: the key \"command\" is given twice, first on line 1."},
      {"space:\n\tx: 1", "3 | <tab>x: 1"},
      {"space:\n  x: {uniform: [2, 1]}",
       ":3: space.x: the range of uniform: [2, 1] is reversed. Write uniform: [1, 2]."},
      {"space:\n  x: {randint: [1, 10]}",
       ":3: space.x: the key \"randint\" is unknown. Write uniform_int: [1, 9]"},
      {"space: {x: {quniform: [0, 1, 0.1]}}", "Write uniform: [0, 1], step: 0.1."},
      {"space: {x: {log_uniform: [1, 2]}}", "Did you mean loguniform?"},
      {"space: {x: {uniform: [0,5, 1]}}", "Write decimals with a point"},
      {"space: {x: {uniform_int: [1, 2.5]}}", "needs a whole number, but has \"2.5\""},
      {"space: {x: [1, 2]}", "say what this is"},
      {"space: {x: {choice: [a, b]}, y: {fixed: 1, when: {x: c}}}",
       "space.y.when.x: \"c\" is not among its values."},
      {"space: {rate: 1}\nforbid: [rat > 1]",
       ":3: forbid: the space has no \"rat\". Did you mean rate?"},
      {"space: {x: {uniform: [0, 1]}}\ntry_first:\n- {x: 0}\n- {x: 2}",
       ":5: try_first: x = 2 is outside"},
      {"space: {rate: 1}\nresume_args: '{rte}'",
       ":3: resume_args: {rte} is not a parameter. Did you mean rate?"},
      {"space: {r: 1}\nresume_args: a {r:.3f}", "takes no format"},
      {"repeats: 2\nscheduler: PBT", ":3: scheduler: with instances or repeats"},
      {"metric: accuracy", ":2: metric: \"accuracy\" needs a mode."},
      {"mode: mx", "Did you mean max?"},
      {"searcher: tep", ":2: searcher: \"tep\" is unknown."},
      {"scheduler: {asha: {grace_period: 2}}", "Write min_iterations."},
      {"scheduler: hyperband",
       ":2: scheduler: hyperband: it plans its brackets by max_iterations."},
      {"resources: {memory: 512}", "needs a size with its unit"},
      {"trial_timeout: 1:30", "needs a time"},
      {"num_samples: 0", ":2: num_samples: needs a whole number from 1 up, or -1 for no limit"},
      {"space: {x: {uniform: [0, 1]}}\ntime_budget: 1h\nscheduler: pbt",
       ":4: scheduler: pbt: its population is num_samples."},
      {"max_failures: -2", "or -1 for no limit"},
      {"resume_args: ${args}", ":2: resume_args: ${args} is not filled in. Write {args}"},
      {"after_sync: [sh, -c, 'p ${args_no_hyphens}']", "Write {args}"},
      {"space: {r: 1}\nenv: {RATE: '{r}'}", ":3: env: RATE would get the text {r}"},
      {"resources: {gpus: 1}\nenv: {CUDA_VISIBLE_DEVICES: 0}", ":3: env: this sets CUDA_VISIBLE"},
      {"num_samples: 1,000", "needs a whole number"},
      {"parse: {loss: '(a'}", ":2: parse.loss: the pattern cannot be read"},
      {"parse: {loss: \"(\\d+)\"}", ":2: this is not YAML: unknown escape character: d."},
      {"instances: none/*.cnf", ":2: instances: no file matches none/*.cnf."},
      {"metric: wall_s\nrun_timeout: 1m\nfailure_value: 10",
       ":4: failure_value: a failed run would beat"},
      {"after_sync: a > b", ":2: after_sync: `>` needs a shell"},
      {"---\ncommand: q", "a second document"},
      {"name: caf\xe9", ":2: this line is not UTF-8"},
      {"name: &a [*a]", "inside its own anchor"}};
  for (const auto& [text, expected] : faults)
    EXPECT_THAT(fault("command: p\n" + text), HasSubstr(expected)) << text;
  EXPECT_THAT(fault(""), HasSubstr("s.yaml:1: a search file has keys and values"));
  EXPECT_THAT(fault("name: a"), HasSubstr("`command` is missing"));
}

TEST_F(SearchFile, OneThatCannotBeReadIsQuotedWithItsInvisibleCharacters) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"command:\u00a0p\r\n\r\n# Why.\r\nseed: 1\r\n",
       "\n    1 | command:<no-break space>p\n    4 | seed: 1"},
      {"```yaml\ncommand: p\n```\n", ":1: this is not YAML: unknown token.\n    1 | ```yaml"},
      {"command:\n  - p\n  \u00a0- q\n", "\n    2 |   - p\n    3 |   <no-break space>- q"},
      {"command: caf\xe9 \u00e9\u200b\x1b",
       "UTF-8.\n    1 | command: caf<0xE9> \u00e9<U+200B><U+001B>"},
      {"command: >\n  p\n  caf\xe9\n", "\n    2 |   p\n    3 |   caf<0xE9>"},
      {"{\n  \"command\": \"p\"\n},\n", "\n    3 | },"},
      {"command: [p, q\n", ".\n    1 | command: [p, q"}};
  for (const auto& [text, expected] : faults)
    EXPECT_THAT(fault(text), ::testing::EndsWith(expected)) << text;
  EXPECT_THAT(fault("command: p\n\u200bseed: 1"), HasSubstr("\"<U+200B>seed\" is unknown"));
}

TEST_F(SearchFile, OfALongLineOnlyThePartWithTheFaultIsQuoted) {
  std::string words;
  for (int word = 0; word < 1000; ++word) words += R"("p", )";
  const std::string message = fault(R"({"command": [)" + words + R"("\q", )" + words + "]}");
  const std::string quote = message.substr(message.find('\n'));
  EXPECT_THAT(quote, HasSubstr(R"("p", "\q", "p")"));
  EXPECT_LT(quote.size(), 140U);
}

TEST_F(SearchFile, KeepsItsCharactersInAnyEncodingAndQuoting) {
  const std::u16string wide = u"\uFEFFcommand: >\r\n  p \\\r\n  \u4E0D\r\n";
  EXPECT_THAT(read({reinterpret_cast<const char*>(wide.data()), 2 * wide.size()}).spec.words,
              ElementsAre("p", "\u4E0D"));
  EXPECT_THAT(read(R"({"command": ["p", "\\ud83d\"\ud83d\ude80"],})").spec.words,
              ElementsAre("p", "\\ud83d\"\U0001F680"));
  EXPECT_THAT(read(R"(command: [p, '"\ud83d\ude80"'])").spec.words,
              ElementsAre("p", R"("\ud83d\ude80")"));
  EXPECT_THAT(read("\xEF\xBB\xBF"
                   "command: [p, null]")
                  .spec.words,
              ElementsAre("p", "null"));
}

TEST_F(SearchFile, OneThatIsTooLargeIsRefusedWithItsSetting) {
  constexpr ErrorCode limit = ErrorCode::limit_exceeded;
  EXPECT_THAT(fault(std::string((4 << 20) + 1, '#'), limit), HasSubstr("TUNED_MAX_FILE_MIB"));
  EXPECT_THAT(fault("a: " + std::string(99, '[') + std::string(99, ']'), limit),
              HasSubstr("64 levels"));
  std::string bomb = "k0: &k0 [a, a]\n";
  for (int level = 1; level < 60; ++level) {
    const std::string below = "*k" + std::to_string(level - 1);
    bomb.append("k").append(std::to_string(level)).append(": &k").append(std::to_string(level));
    bomb.append(" [").append(below).append(", ").append(below).append("]\n");
  }
  EXPECT_THAT(fault(bomb, limit), HasSubstr("TUNED_MAX_FILE_VALUES"));
}

TEST_F(SearchFile, HasAllThatASpaceCanHave) {
  const Search search = read(R"(command: p
space:
  d: {uniform_int: [2, 8], step: 2, when: {k: [1.10, b], r: {above: 0}}, otherwise: 0}
  k: {choice: [1.1, 1.10, b]}
  r: {normal: [0, 1, -2, 2]}
forbid:
  - {k: b, d: [6, 8]}
  - r >= d
try_first: {k: 1.10, r: 1}
)");
  const auto has = [&](const tune::Value& k, double r, int d) {
    return search.space.contains({{"k", k}, {"r", r}, {"d", d}});
  };
  EXPECT_TRUE(has("1.10", 1, 8));
  EXPECT_TRUE(has(1.1, -1, 0));
  EXPECT_FALSE(has(1.1, 1, 8));
  EXPECT_FALSE(has("b", 0, 4));
  EXPECT_TRUE(has("b", 1, 4));
  EXPECT_FALSE(has("b", 1, 6));
  EXPECT_FALSE(has("b", 2, 2));
  EXPECT_THAT(search.space.first_points(), ElementsAre(tune::Params{{"k", "1.10"}, {"r", 1.0}}));
}

TEST_F(SearchFile, FindsPathsAsAShellWould) {
  for (const char* name : {"in/1.cnf", "in/a/2.cnf", "in/a/b/3.cnf", "in/a/b/4.txt", "secret"})
    testing::write_text(folder / name, "");
  const Search search = read(
      R"({"command": ["p", "~/\ud83d\ude80"], "instances": "in/**/*.cnf", "files": "s*", "exclude": "secret"})");
  EXPECT_EQ(search.runs.size(), 3U);
  EXPECT_EQ(search.files.size(), 4U) << "with the search file";
  EXPECT_EQ(search.spec.words.at(1), std::getenv("HOME") + std::string("/\U0001F680"));
}

TEST_F(SearchFile, HasEachOfTheOptions) {
  const tune::Options options = read(R"(command: p
storage: a
score: best
max_failures: 2
max_concurrent_trials: 3
reuse_actors: no
allow_repeats: Yes
seed: 18446744073709551615
resources: {cpus: 0.5, gpus: 1, custom: {licence: 2}}
placement: {node: n, labels: {zone: 01}}
env: {vars: {A: 1.10}, inherit: [], files: /etc/hosts}
bundles: [{cpus: 2}]
strategy: strict-spread
checkpoint_every: 0
quiet: true
upload: 's3:b'
stop: {target: 1e-3, plateau_trials: 5, same_failures: 0}
)")
                                    .options;
  EXPECT_EQ(std::tuple(options.storage, options.score, options.max_failures,
                       options.max_concurrent_trials, options.upload),
            std::tuple("a", tune::Score::best, 2, 3, "s3:b"));
  EXPECT_TRUE(!options.reuse_actors && options.allow_repeats && options.quiet);
  EXPECT_EQ(options.seed, UINT64_MAX);
  EXPECT_EQ(std::tuple(options.resources.cpus, options.resources.gpus,
                       options.resources.custom.at("licence"), options.bundles.at(0).cpus),
            std::tuple(0.5, 1, 2, 2));
  EXPECT_EQ(options.placement.node + options.placement.labels.at("zone") + options.env.vars.at("A"),
            "n011.10");
  EXPECT_EQ(std::tuple(options.env.inherit.size(), options.env.files.size(), options.strategy,
                       options.checkpoint_every),
            std::tuple(0U, 1U, Strategy::strict_spread, 0));
  EXPECT_EQ(
      std::tuple(options.stop.target, options.stop.plateau_trials, options.stop.same_failures),
      std::tuple(1e-3, 5, 0));
}

TEST(Quantities, AreReadWholeOrNotAtAll) {
  EXPECT_EQ(parse_duration("1d 2 hours 3min 4.5s"), 86400 + 7200 + 180 + 4.5);
  EXPECT_EQ(parse_integer("1_000"), 1000);
  EXPECT_EQ(parse_integer("1e3"), 1000);
  EXPECT_EQ(parse_size("1.5k"), 1536U);
  for (const char* text : {"", "1h30", "-1", "1 fortnight", "inf"})
    EXPECT_FALSE(parse_duration(text)) << text;
  for (const char* text : {"1_0", "0x10", "1e30", "+-1"}) EXPECT_FALSE(parse_integer(text)) << text;
  for (const char* text : {"G", "2X", "1.2.3M", "-1G"}) EXPECT_FALSE(parse_size(text)) << text;
}

}  // namespace
}  // namespace tuned::config
