// Runs the code that a worker would run, in this process.
#include <gtest/gtest.h>

#include <numeric>

#include "tests/runtime/include/round_trip.hpp"

namespace tuned::test {
namespace {

template <class T>
T result_in(detail::StringSink& sink) {
  if constexpr (std::is_void_v<T>) {
    EXPECT_EQ(sink.take(), "");
  } else {
    return detail::decode<T>(sink.take(), nullptr);
  }
}

template <class F, class... Args>
auto run(F function, Args&&... args) {
  static_assert(detail::check_task<F, Args...>());
  using Parameters = typename decltype(detail::plan_task<F, Args...>())::Parameters;
  detail::StringSink sink;
  detail::task_entry<F, Parameters>(
      detail::target_of(function),
      detail::encode_arguments(Parameters{}, std::forward<Args>(args)...), sink);
  return result_in<detail::Result<F, Args...>>(sink);
}

template <class T, class... Args>
detail::ActorInstance construct(Args&&... args) {
  static_assert(detail::check_spawn<T, Args...>());
  using Parameters = detail::ConstructorParameters<T, Args...>;
  return detail::actor_entry<T, Parameters>(
      detail::encode_arguments(Parameters{}, std::forward<Args>(args)...));
}

template <auto Member, class... Args>
auto call(const detail::ActorInstance& actor, Args&&... args) {
  detail::StringSink sink;
  const detail::Encoded arguments =
      detail::encode_arguments(detail::MethodParameters<Member>{}, std::forward<Args>(args)...);
  for (const detail::Method& method : actor.methods) {
    if (detail::method_id(method.name) == detail::id_of<Member>()) {
      method.entry(actor.self.get(), arguments, sink);
    }
  }
  return result_in<detail::MethodResult<Member>>(sink);
}

double half(double number) noexcept { return number / 2; }
std::string join(const std::string& a, std::string_view b, std::string&& c) {
  return a + std::string(b) + c;
}

TEST(Tasks, ArgumentsAreConvertedToTheParametersTypes) {
  EXPECT_EQ(run(half, 1), 0.5);
  EXPECT_EQ(run(&join, "a", "b", "c"), "abc");
  const std::string text = "x";
  EXPECT_EQ(run(join, text, text, text), "xxx");
  EXPECT_EQ(run([](std::optional<long> n) { return n.value_or(7); }, std::nullopt), 7);
  EXPECT_EQ(run([](const std::filesystem::path& p) { return p.stem(); }, "a/b.txt"), "b");
}

TEST(Tasks, AMoveOnlyValueCanBeSentAndReturned) {
  EXPECT_EQ(*run([](std::unique_ptr<int> p) { return p; }, std::make_unique<int>(4)), 4);
}

TEST(Tasks, AReferenceResultIsCopiedWhileTheArgumentsLive) {
  const std::string text(100, 'x');
  EXPECT_EQ(run([](const std::string& s) -> const std::string& { return s; }, text), text);
}

TEST(Tasks, ASpanTakesAnyContiguousElements) {
  const auto sum = [](char /*misaligns*/, std::span<const double> numbers) {
    return std::accumulate(numbers.begin(), numbers.end(), 0.0);
  };
  const std::vector<double> numbers{1, 2, 3};
  EXPECT_EQ(run(sum, 'a', numbers), 6);
  EXPECT_EQ(run(sum, 'a', std::array{1.0, 2.0}), 3);
  EXPECT_EQ(run(sum, 'a', std::span(numbers).subspan(1)), 5);
  EXPECT_EQ(run(sum, 'a', std::vector<double>()), 0);
  EXPECT_TRUE(run([](std::span<const bool, 2> b) { return b[1]; }, std::array{false, true}));
  const std::vector<std::string> words{"a", "b"};
  EXPECT_EQ(run([](std::span<const std::string> w) { return w[1]; }, words), "b");
}

TEST(Tasks, AnyLambdaThatCapturesNothingRuns) {
  run([] {});
  EXPECT_EQ(run([&] { return 1; }), 1);
  EXPECT_EQ(run([](int n) mutable noexcept { return n; }, 2), 2);
  EXPECT_EQ(run([](auto a, const auto& b) { return a + b; }, "a", "b"), "ab");
  EXPECT_EQ(run([](auto& numbers) { return numbers.size(); }, std::vector{1, 2}), 2);
  EXPECT_EQ(run([](auto... n) { return (n + ...); }, 1, 2.5), 3.5);
  EXPECT_EQ(run(std::plus<>(), 1, 2), 3);
}

TEST(Tasks, ALambdasDefaultArgumentsApply) {
  const auto scale = [](double number, int factor = 10) { return number * factor; };
  EXPECT_EQ(run(scale, 2), 20);
  EXPECT_EQ(run(scale, 2, 3), 6);
}

TEST(Tasks, ANullFunctionIsRefused) {
  double (*none)(double) = nullptr;
  EXPECT_EQ(code_thrown_by([&] { return run(none, 1); }), ErrorCode::invalid_argument);
}

TEST(Tasks, ArgumentsOfAnotherSignatureAreAnErrorBeforeTheFunctionRuns) {
  const auto fail = [](int /*number*/) { FAIL(); };
  const auto entry = detail::task_entry<std::decay_t<decltype(fail)>, detail::List<int>>;
  detail::StringSink sink;
  for (const std::string& bytes : {std::string(), bytes_of(std::pair(false, 1.0))}) {
    EXPECT_EQ(code_thrown_by([&] { entry(nullptr, bytes, sink); }), ErrorCode::invalid_argument);
  }
}

struct Padding {
  std::array<int, 5> unused{};
};
struct Named {
  virtual ~Named() = default;
  std::string name() const { return stored; }
  virtual int kind() const { return 1; }
  std::string stored = "unnamed";
};
struct Other {
  virtual ~Other() = default;
  virtual int other() const { return -1; }
};

class Account : public Padding, public Other, public Named {
 public:
  Account(std::string_view owner, double start = 100) : total_(start) { stored = owner; }
  const double& total() const& noexcept { return total_; }
  double close() && { return std::exchange(total_, 0); }
  int kind() const override { return 2; }

  using Methods = tuned::Methods<&Account::total, &Account::close, &Account::name, &Named::kind,
                                 &Account::other>;

 private:
  double total_;
};

TEST(Methods, QualifiedMethodsShareOneObject) {
  const auto account = construct<Account>("ann", 5);
  EXPECT_EQ(call<&Account::total>(account), 5);
  EXPECT_EQ(call<&Account::close>(account), 5);
  EXPECT_EQ(call<&Account::total>(account), 0);
}

TEST(Methods, AnInheritedMethodSeesItsOwnPartOfTheObject) {
  const auto account = construct<Account>("ann");
  EXPECT_EQ(call<&Account::name>(account), "ann");
  EXPECT_EQ(call<&Named::kind>(account), 2);
  EXPECT_EQ(call<&Account::other>(account), -1);
}

struct Notes {
  std::string title;
  std::size_t count = 3;
  void add(int more) { count += static_cast<std::size_t>(more); }
  void add(const std::string& more) { title += more; }
  std::string show() const { return title + std::to_string(count); }

  static constexpr auto add_number = static_cast<void (Notes::*)(int)>(&Notes::add);
  static constexpr auto add_text = static_cast<void (Notes::*)(const std::string&)>(&Notes::add);
  using Methods = tuned::Methods<add_number, add_text, &Notes::show>;
};

TEST(Methods, AnAggregateIsConstructedFromItsMembers) {
  EXPECT_EQ(call<&Notes::show>(construct<Notes>()), "3");
  EXPECT_EQ(call<&Notes::show>(construct<Notes>("n", 5)), "n5");
}

TEST(Methods, OverloadsAreToldApart) {
  const auto notes = construct<Notes>("n");
  call<Notes::add_number>(notes, 1);
  call<Notes::add_text>(notes, "o");
  EXPECT_EQ(call<&Notes::show>(notes), "no4");
}

TEST(Handles, AnEmptyHandleTravelsButCannotBeUsed) {
  const auto actor = round_trip(Actor<Notes>());
  const auto ref = round_trip(Ref<double>());
  EXPECT_FALSE(actor || ref || round_trip(PlacementGroup()));

  constexpr ErrorCode refused = ErrorCode::invalid_argument;
  EXPECT_EQ(code_thrown_by([&] { return actor.call<&Notes::show>(); }), refused);
  EXPECT_EQ(code_thrown_by([&] { actor.kill(); }), refused);
  EXPECT_EQ(code_thrown_by([&] { return ref.get(); }), refused);
  EXPECT_EQ(code_thrown_by([&] { return run(half, ref); }), refused);
  EXPECT_EQ(code_thrown_by([] { return Future<int>().get(); }), refused);
  EXPECT_EQ(code_thrown_by([] { wait_all(std::vector<Future<int>>(1)); }), refused);
  EXPECT_EQ(code_thrown_by([] { return Cluster().submit({}, half, 1); }), refused);
}

TEST(Handles, WaitingForNoFuturesDoesNotHang) {
  const std::vector<Future<int>> none;
  EXPECT_TRUE(get_all(none).empty());
  EXPECT_EQ(code_thrown_by([&] { return wait_any(none); }), ErrorCode::invalid_argument);
}

}  // namespace
}  // namespace tuned::test
