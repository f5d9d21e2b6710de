#include <gtest/gtest.h>

#include <tuned/eigen.hpp>

#include "tests/runtime/include/round_trip.hpp"

namespace tuned::test {
namespace {

using Eigen::Dynamic;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::Vector3d;
using Eigen::VectorXd;
using RowMajor = Eigen::Matrix<double, Dynamic, Dynamic, Eigen::RowMajor>;
using AtMostTwo = Eigen::Matrix<double, Dynamic, 1, Eigen::ColMajor, 2, 1>;

template <class T>
std::string shape_of() {
  return detail::shape_of_all(detail::List<T>{});
}

template <class Dense>
std::vector<typename Dense::Scalar> stored(const Dense& value) {
  return std::vector<typename Dense::Scalar>(value.data(), value.data() + value.size());
}

template <class Dense>
void expect_arrives(Index rows, Index columns) {
  Dense value;
  value.resize(rows, columns);
  for (Index i = 0; i < value.size(); ++i) {
    value.data()[i] = static_cast<typename Dense::Scalar>(static_cast<float>(i));
  }
  const Dense arrived = round_trip(value);
  EXPECT_EQ(arrived.rows(), rows);
  EXPECT_EQ(arrived.cols(), columns);
  EXPECT_EQ(stored(arrived), stored(value));
}

TEST(EigenValues, EachKindArrivesWithItsSizes) {
  expect_arrives<MatrixXd>(2, 3);
  expect_arrives<MatrixXd>(0, 3);
  expect_arrives<MatrixXd>(3, 0);
  expect_arrives<RowMajor>(2, 3);
  expect_arrives<Eigen::Matrix4f>(4, 4);
  expect_arrives<Eigen::Matrix2Xi>(2, 5);
  expect_arrives<AtMostTwo>(2, 1);
  expect_arrives<Eigen::ArrayXXcf>(3, 2);
  expect_arrives<Eigen::Array<bool, 1, Dynamic>>(1, 3);
}

TEST(EigenValues, ImpossibleSizesAreRefusedBeforeAnyAllocation) {
  const auto sizes = [](Index rows, Index columns) { return bytes_of(std::pair(rows, columns)); };
  EXPECT_TRUE(is_refused<MatrixXd>(sizes(-1, 0)));
  EXPECT_TRUE(is_refused<MatrixXd>(sizes(-1, -1) + bytes_of(1.0)));
  EXPECT_TRUE(is_refused<MatrixXd>(sizes(Index{1} << 32, Index{1} << 32)));
  EXPECT_TRUE(is_refused<MatrixXd>(sizes(1, 2) + bytes_of(1.0)));
  EXPECT_TRUE(is_refused<AtMostTwo>(bytes_of(VectorXd{{1, 2, 3}})));
  EXPECT_TRUE(is_refused<Vector3d>(bytes_of(1.0)));
  EXPECT_TRUE((is_refused<Eigen::Array<bool, 1, Dynamic>>(bytes_of(Index{1}) + '\2')));
}

TEST(EigenValues, TheShapeShowsScalarSizesAndOrder) {
  EXPECT_NE(shape_of<MatrixXd>(), shape_of<RowMajor>());
  EXPECT_NE(shape_of<Eigen::Matrix4f>(), shape_of<Eigen::Matrix4i>());
  EXPECT_NE(shape_of<Eigen::Matrix2Xi>(), shape_of<Eigen::MatrixX2i>());
}

struct Layer {
  MatrixXd weights;
  Vector3d bias;
  std::optional<VectorXd> momentum;
};

struct Listed {
  std::vector<Vector3d> points;
  void serialize(auto& archive) { archive(points); }
};

TEST(EigenValues, TheyAreMembersWithAndWithoutASerialize) {
  const Layer layer = round_trip(Layer{MatrixXd{{1, 2}}, {3, 4, 5}, VectorXd{{6, 7}}});
  EXPECT_EQ(layer.weights(0, 1), 2);
  EXPECT_EQ(layer.bias.z(), 5);
  EXPECT_EQ(layer.momentum.value()(1), 7);
  EXPECT_EQ(round_trip(Listed{{{1, 2, 3}}}).points.at(0).y(), 2);
}

MatrixXd same(const MatrixXd& matrix) { return matrix; }
double last(const Vector3d& vector) { return vector.z(); }
double corner(const Eigen::Ref<const MatrixXd>& matrix) { return matrix(0, 1); }

TEST(EigenValues, ExpressionsAndObjectsBecomeTheParametersType) {
  const Cluster cluster = connect();
  const MatrixXd matrix{{1, 2, 3}, {4, 5, 6}};
  using Numbers = std::vector<double>;
  EXPECT_EQ(stored(cluster.submit({}, same, matrix.transpose()).get()),
            (Numbers{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(stored(cluster.submit({}, same, cluster.put(RowMajor{{1, 2}, {3, 4}})).get()),
            (Numbers{1, 3, 2, 4}));
  EXPECT_EQ(cluster.submit({}, last, matrix.row(1)).get(), 6);
  EXPECT_EQ(cluster.submit({}, corner, matrix.transpose()).get(), 4);
  EXPECT_EQ(cluster.submit({}, corner, cluster.put(matrix)).get(), 2);
}

TEST(EigenValues, AnArgumentOfTheWrongSizeIsRefusedByTheCaller) {
  const Cluster cluster = connect();
  const VectorXd two{{1, 2}};
  EXPECT_EQ(code_thrown_by([&] { return cluster.submit({}, last, two); }),
            ErrorCode::invalid_argument);
  EXPECT_EQ(code_thrown_by([&] { return cluster.submit({}, last, cluster.put(two)); }),
            ErrorCode::invalid_argument);
}

class Model {
 public:
  explicit Model(VectorXd weights) : weights_(std::move(weights)) {}
  [[nodiscard]] const VectorXd& weights() const { return weights_; }
  using Methods = tuned::Methods<&Model::weights>;

 private:
  VectorXd weights_;
};

TEST(EigenValues, AConstructorGetsAnExpressionsValue) {
  const VectorXd weights{{1, 2, 3}};
  const auto model = connect().spawn<Model>({}, weights.tail(2));
  EXPECT_EQ(stored(model.call<&Model::weights>().get()), (std::vector<double>{2, 3}));
}

}  // namespace
}  // namespace tuned::test
