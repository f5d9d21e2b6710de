#include "perceptron.hpp"

#include <malloc.h>

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <numeric>
#include <random>
#include <stdexcept>
#include <vector>

namespace {

using Matrix = Eigen::MatrixXf;  // In a batch, each column is one image.
using Random = std::mt19937;

constexpr std::size_t batch_size = 128;

struct Step {
  int number;  ///< From 1.
  float rate, weight_decay;
};

/// Numbers to learn, with Adam's running moments of their gradients.
struct Parameter {
  Parameter(int rows, int columns)
      : value(Matrix::Zero(rows, columns)), mean(value), mean_square(value) {}

  void update(const Matrix& gradient, const Step& step) {
    constexpr float beta1 = 0.9F, beta2 = 0.999F, epsilon = 1e-8F;
    // Without this, the moments of an idle unit decay into denormal numbers, which are very slow.
    constexpr float tiny = 1e-15F;
    const auto number = static_cast<float>(step.number);
    const float rate =
        step.rate * std::sqrt(1 - std::pow(beta2, number)) / (1 - std::pow(beta1, number));
    const float kept = 1 - step.rate * step.weight_decay;

    // A column at a time, so that the three passes stay in the cache.
    for (Eigen::Index i = 0; i < value.cols(); ++i) {
      const auto slope = gradient.col(i).array() + tiny;
      auto first = mean.col(i).array();
      auto second = mean_square.col(i).array();
      first = beta1 * first + (1 - beta1) * slope;
      second = beta2 * second + (1 - beta2) * slope.square();
      value.col(i).array() = kept * value.col(i).array() - rate * first / (second.sqrt() + epsilon);
    }
  }

  Matrix value, mean, mean_square;
};

struct Layer {
  Layer(int inputs, int outputs, Random& random) : weights(outputs, inputs), bias(outputs, 1) {
    std::normal_distribution<float> normal(0, 1 / std::sqrt(static_cast<float>(inputs)));
    for (float& weight : weights.value.reshaped()) weight = normal(random);
  }

  [[nodiscard]] Matrix apply(const Matrix& input) const {
    Matrix output = weights.value * input;
    output.colwise() += bias.value.col(0);
    return output;
  }

  void learn(const Matrix& input, const Matrix& error, const Step& step) {
    gradient.noalias() = error * input.transpose();
    weights.update(gradient, step);
    bias.update(error.rowwise().sum(), {step.number, step.rate, 0});
  }

  Parameter weights, bias;
  Matrix gradient;
};

/// The chosen images, scaled to a mean of about 0 and a deviation of about 1.
Matrix gather(const Images& images, std::span<const std::size_t> chosen) {
  Matrix batch(image_pixels, chosen.size());
  float* column = batch.data();
  for (const std::size_t index : chosen) {
    const auto image = images.pixels.subspan(index * image_pixels, image_pixels);
    column = std::transform(image.begin(), image.end(), column,
                            [](float grey) { return (grey - 73) * (1 / 90.F); });
  }
  return batch;
}

/// Calls `visit` with the indices of each batch of `order`.
template <class Visit>
void for_each_batch(std::span<const std::size_t> order, Visit visit) {
  for (std::size_t start = 0; start < order.size(); start += batch_size) {
    visit(order.subspan(start, std::min(batch_size, order.size() - start)));
  }
}

std::vector<std::size_t> indices(const Images& images) {
  std::vector<std::size_t> all(images.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

/// ReLU, after which a share `dropout` of the units is silenced and the rest scaled up to match.
Matrix activate(Matrix units, float dropout, Random& random) {
  const auto threshold =
      static_cast<Random::result_type>(dropout * static_cast<float>(Random::max()));
  const float scale = 1 / (1 - dropout);
  for (float& unit : units.reshaped()) {
    unit = std::max(unit, 0.F) * scale * static_cast<float>(random() >= threshold);
  }
  return units;
}

/// The gradient of the mean cross-entropy with respect to the scores.
Matrix score_error(Matrix scores, const Images& images, std::span<const std::size_t> chosen) {
  for (Eigen::Index i = 0; i < scores.cols(); ++i) {
    auto column = scores.col(i).array();
    column = (column - column.maxCoeff()).max(-30.F).exp();
    column /= column.sum();
    column(images.labels[chosen[static_cast<std::size_t>(i)]]) -= 1;
  }
  return scores / static_cast<float>(scores.cols());
}

}  // namespace

struct Perceptron::State {
  /// Calls `transfer(address, bytes)` for all that a checkpoint holds.
  template <class Transfer>
  void for_each_block(Transfer transfer) {
    transfer(reinterpret_cast<char*>(&steps), sizeof steps);
    for (Layer& layer : layers) {
      for (Parameter* parameter : {&layer.weights, &layer.bias}) {
        for (Matrix* matrix : {&parameter->value, &parameter->mean, &parameter->mean_square}) {
          transfer(reinterpret_cast<char*>(matrix->data()),
                   matrix->size() * std::streamsize{sizeof(float)});
        }
      }
    }
  }

  std::array<Layer, 3> layers;
  int steps = 0;
};

Perceptron::Perceptron(const PerceptronSettings& settings) : settings_(settings) {
  // Otherwise each batch's matrices go back to the kernel, and are faulted in again for the next.
  ::mallopt(M_MMAP_THRESHOLD, 16 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 64 << 20);

  Random random(settings.seed);
  const int width = settings.width;
  state_ = std::make_unique<State>(
      State{{Layer(image_pixels, width, random), Layer(width, width / 2, random),
             Layer(width / 2, image_classes, random)}});
}

Perceptron::~Perceptron() = default;

void Perceptron::train_epoch(const Images& images) {
  auto& layers = state_->layers;
  std::seed_seq seed{settings_.seed, static_cast<unsigned>(state_->steps)};
  Random random(seed);
  std::vector<std::size_t> order = indices(images);
  std::shuffle(order.begin(), order.end(), random);
  const double last_step =
      settings_.epochs * std::ceil(static_cast<double>(images.size()) / batch_size);
  const auto dropout = static_cast<float>(settings_.dropout);

  for_each_batch(order, [&](std::span<const std::size_t> chosen) {
    const double left = std::max(0.0, 1 - state_->steps / last_step);
    const Step step{++state_->steps, static_cast<float>(settings_.learning_rate * left),
                    static_cast<float>(settings_.weight_decay)};

    std::array<Matrix, 3> inputs{gather(images, chosen)};
    inputs[1] = activate(layers[0].apply(inputs[0]), dropout, random);
    inputs[2] = activate(layers[1].apply(inputs[1]), dropout, random);
    Matrix error = score_error(layers[2].apply(inputs[2]), images, chosen);

    for (std::size_t i = 2; i > 0; --i) {
      const Matrix passed_back = layers[i].weights.value.transpose() * error;
      layers[i].learn(inputs[i], error, step);
      error = passed_back.array() * (inputs[i].array() > 0).cast<float>() / (1 - dropout);
    }
    layers[0].learn(inputs[0], error, step);
  });
}

double Perceptron::accuracy(const Images& images) const {
  const auto& layers = state_->layers;
  int correct = 0;
  for_each_batch(indices(images), [&](std::span<const std::size_t> chosen) {
    Matrix units = layers[0].apply(gather(images, chosen));
    units = layers[1].apply(units.cwiseMax(0));
    units = layers[2].apply(units.cwiseMax(0));
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      int guess = 0;
      units.col(static_cast<Eigen::Index>(i)).maxCoeff(&guess);
      if (guess == images.labels[chosen[i]]) ++correct;
    }
  });
  return correct / static_cast<double>(images.size());
}

void Perceptron::save(const std::filesystem::path& file) const {
  std::ofstream stream(file, std::ios::binary);
  state_->for_each_block([&](char* data, std::streamsize size) { stream.write(data, size); });
  if (!stream.flush()) throw std::runtime_error("cannot write " + file.string());
}

void Perceptron::load(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  state_->for_each_block([&](char* data, std::streamsize size) { stream.read(data, size); });
  if (!stream || stream.peek() != EOF) {
    throw std::runtime_error(file.string() + " does not hold a perceptron of this width");
  }
}
