// Code that must not compile, in sections; check.cmake says how it is used. The file's ending keeps
// it from the linters. A type is reported only once, so each mistake has its own.
#include <tuned/tuned.hpp>
#if defined(CORRECT) || defined(MATRICES)
#include <tuned/eigen.hpp>
#endif

#ifdef OLD_LANGUAGE
// says: tuned needs C..20
#endif

#ifdef OLD_ABI
// says: Compile without -D_GLIBCXX_USE_CXX11_ABI=0
#endif

#if !defined(OLD_LANGUAGE) && !defined(OLD_ABI)
struct Counter {
  explicit Counter(std::size_t /*start*/) {}
  int add(std::size_t amount);
  int hidden();
  using Methods = tuned::Methods<&Counter::add>;
};

int twice(int number);

template <int>
class Opaque {
  int number_ = 0;
};
#endif

#ifdef CORRECT
double total(std::span<const double> numbers, std::string_view unit);

double correct(const tuned::Cluster& cluster) {
  struct Local {
    std::optional<Eigen::VectorXd> weights;
    std::vector<Local> children;
  };
  const auto same = [](const Local& local, const Eigen::Matrix2f&) { return local; };
  cluster.submit({}, same, Local{}, Eigen::Matrix2f::Zero()).get();
  const auto counter = cluster.spawn<Counter>({}, 1);
  counter.call<&Counter::add>(1);
  cluster.find<Counter>("name").kill();
  cluster.spawn_pool<Counter>({.actors = 2}, 1).call<&Counter::add>(1);
  cluster.spawn_pool<Counter>({.max_concurrency = tuned::NodeVariable{"JOBS"}}, 1).kill();
  cluster.submit({}, twice, 1).cancel();
  cluster
      .submit(
          {}, [](auto a, std::size_t b) { return a + b; }, 1U, 2)
      .get();
  const auto two = cluster.submit({}, twice, 1);
  cluster.spawn<Counter>({}, two).call<&Counter::add>(two.then([](int n) { return n; }));
  const auto numbers = cluster.put(std::vector<double>(3));
  return numbers.view()[0] + cluster.submit({}, total, numbers, "kg").get();
}
#endif

#ifdef ACTORS
struct Unlisted {
  int get();
};
struct Writes {
  void fill(std::string& text);
  using Methods = tuned::Methods<&Writes::fill>;
};
struct Lends {
  std::string_view name();
  using Methods = tuned::Methods<&Lends::name>;
};
struct Static {
  static int get();
  using Methods = tuned::Methods<&Static::get>;
};
struct Borrows {
  explicit Borrows(int& number);
  using Methods = tuned::Methods<>;
};

void wrong(const tuned::Cluster& cluster, const tuned::Actor<Counter>& counter, int number) {
  cluster.spawn<Unlisted>({}).call<&Unlisted::get>().get();  // says: must list the methods
  number = counter.call<&Counter::hidden>().get();           // says: method is not listed
  number = counter.call<&Counter::add>("one").get();         // says: argument has the wrong type
  number = counter.call<&Counter::add>(1, 2).get();          // says: wrong number of arguments
  cluster.spawn<Counter>({}, "ten");                         // says: does not take these arguments
  cluster.spawn<Counter>({});                                // says: does not take these arguments
  cluster.spawn<Writes>({}).call<&Writes::fill>("").get();   // says: output parameter
  cluster.spawn<Borrows>({}, number);                        // says: output parameter
  cluster.spawn<Lends>({}).call<&Lends::name>().get();       // says: pointer or a view
  cluster.spawn<Static>({}).call<&Static::get>().get();      // says: only non-static member
}
#endif

#ifdef POOLS
struct Unlisted {};

void wrong(const tuned::Cluster& cluster, const tuned::Pool<Counter>& pool, int number) {
  cluster.spawn_pool<Unlisted>({}).kill();         // says: must list the methods
  cluster.spawn_pool<Counter>({}, "ten").kill();   // says: does not take these arguments
  number = pool.call<&Counter::hidden>().get();    // says: method is not listed
  number = pool.call<&Counter::add>("one").get();  // says: argument has the wrong type
  number = pool.call<&Counter::add>(1, 2).get();   // says: wrong number of arguments
}
#endif

#ifdef TASKS
void wrong(const tuned::Cluster& cluster, const tuned::Ref<std::string>& text, int number) {
  number = cluster.submit({}, [number] { return number; }).get();  // says: without captures
  cluster.submit(
      {}, [&](auto more) { number += more; }, 1);    // says: without captures
  cluster.submit({}, std::function<int()>()).get();  // says: without captures
  cluster.submit({}, twice).get();                   // says: wrong number
  cluster.submit({}, twice, "one").get();            // says: has the wrong type
  cluster.submit({}, twice, text).get();             // says: has the wrong type
  cluster
      .submit(
          {}, [](int, int, int = 0) {}, 1)
      .get();                                                 // says: wrong number
  number = cluster.submit({}, [](auto) { return 1; }).get();  // says: does not take these
  cluster
      .submit(
          {}, [](int&) {}, number)
      .get();  // says: output parameter
  cluster
      .submit(
          {}, [](int*) {}, &number)
      .get();  // says: output parameter
  cluster.submit(
      {}, [](std::span<int>) {}, std::vector{1});                   // says: output parameter
  cluster.submit({}, [] { return "text"; }).get();                  // says: pointer or a view
  cluster.submit({}, [] { return std::span<const int>(); }).get();  // says: pointer or a view
}
#endif

#ifdef FUTURES
int sum(const std::vector<int>& numbers);
int awaits(tuned::Future<int> number);
tuned::Future<long> starts();

void wrong(const tuned::Cluster& cluster, const tuned::Actor<Counter>& counter,
           const tuned::Future<void>& done, const tuned::Future<int>& number,
           const tuned::Future<std::string>& text) {
  cluster.submit({}, twice, done).get();                      // says: void> has no value
  cluster.spawn<Counter>({}, done).kill();
  cluster.submit({}, sum, std::vector{number, number}).get(); // says: inside a container
  counter.call<&Counter::add>(std::array{number}).get();      // says: inside a container
  cluster.submit({}, twice, text).get();                      // says: has the wrong type
  cluster.spawn<Counter>({}, text).kill();                    // says: does not take these
  cluster.submit({}, awaits, number).get();                   // says: a future cannot travel
  cluster.submit({}, starts).get();                           // says: a future cannot travel
  text.then([](int) {}).get();                                // says: needs a function that takes
  number.then([](int) { return Opaque<4>{}; }).get();         // says: Give it a
}
#endif

#ifdef VALUES
struct NeedsArgument {
  explicit NeedsArgument(int /*number*/) {}
  void serialize(auto& /*archive*/) {}
};
struct HoldsOpaque {
  Opaque<0> member;
  void serialize(auto& archive) { archive(member); }
};
struct HoldsPointer {
  double* member;
  void serialize(auto& archive) { archive(member); }
};
struct OnlySaves {
  void save(auto& /*archive*/) const {}
};
struct Shape {
  virtual ~Shape() = default;
  void serialize(auto& /*archive*/) {}
};
using Nested = std::map<int, std::vector<std::optional<Opaque<1>>>>;

void wrong(const tuned::Cluster& cluster, const tuned::Ref<std::vector<bool>>& bits) {
  cluster
      .submit(
          {}, [](Opaque<2> same) { return same; }, Opaque<2>{})
      .get();                                            // says: Give it a
  cluster.submit({}, [] { return Opaque<3>{}; }).get();  // says: Give it a
  cluster.submit(
      {}, [](const Nested&) {}, Nested{});             // says: Give it a
  (void)cluster.put(HoldsOpaque{}).get();              // says: Give it a
  (void)cluster.put(OnlySaves{}).get();                // says: Give it a
  (void)cluster.put(NeedsArgument(1)).get();           // says: no public default constructor
  (void)cluster.put(HoldsPointer{}).get();             // says: pointer or a view
  (void)cluster.put(std::vector<std::string_view>{});  // says: pointer or a view
  (void)cluster.put("text");                           // says: pointer or a view
  (void)cluster.put(std::make_unique<Shape>());        // says: may point to a derived class
  bits.view();                                         // says: Ref to a std::vector of numbers
}
#endif

#ifdef STRUCTS
struct Pointer {
  std::vector<Pointer> children;
  const char* name;
};
struct View {
  std::string_view name;
};
struct HoldsOpaque {
  Opaque<0> member;
};
struct Base {
  int number;
};
struct Derived : Base {
  int more;
};
struct Array {
  double position[3];
};
struct Bits {
  unsigned flag : 1;
};
struct Constant {
  const int number = 1;
};
struct ListsBits {
  Bits bits[2];
  void serialize(auto& archive) { archive(bits); }
};

void wrong(const tuned::Cluster& cluster) {
  (void)cluster.put(Pointer{}).get();                      // says: pointer or a view
  cluster.submit({}, [] { return View{}; }).get();         // says: pointer or a view
  (void)cluster.put(HoldsOpaque{}).get();                  // says: Give it a
  (void)cluster.put(Derived{}).get();                      // says: has a base class
  (void)cluster.put(std::vector<Array>{}).get();           // says: Use std::array
  (void)cluster.put(ListsBits{}).get();                    // says: a bit-field
  cluster.submit({}, [] { return Constant{}; }).get();     // says: not assignable
}
#endif

#ifdef NO_PFR
struct Point {
  int x, y;
};
struct Listed {
  int x, y;
  void serialize(auto& archive) { archive(x, y); }
};
static_assert(!tuned::detail::Travels<Point>);

void wrong(const tuned::Cluster& cluster) {
  (void)cluster.put(Listed{}).get();
  (void)cluster.put(Point{}).get();  // says: built without Boost.PFR
}
#endif

#ifdef MATRICES
using Eigen::VectorXd;
struct HoldsMap {
  std::optional<Eigen::Map<Eigen::VectorXf>> map;
};
Eigen::Map<VectorXd> mapped();
Eigen::Ref<const VectorXd> viewed();
void fill(Eigen::Ref<VectorXd> output);

void wrong(const tuned::Cluster& cluster, VectorXd vector) {
  const auto doubled = [](const VectorXd& given) { return given * 2; };
  cluster.submit({}, doubled, vector).get();  // says: an Eigen expression, Map or Ref
  cluster.submit({}, mapped).get();           // says: an Eigen expression, Map or Ref
  cluster.submit({}, viewed).get();           // says: an Eigen expression, Map or Ref
  (void)cluster.put(vector.head(2));          // says: an Eigen expression, Map or Ref
  (void)cluster.put(HoldsMap{});              // says: an Eigen expression, Map or Ref
  cluster.submit({}, fill, vector);           // says: output parameter
}
#endif
