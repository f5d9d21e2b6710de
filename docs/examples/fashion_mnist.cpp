// Tunes a multilayer perceptron on Fashion-MNIST with early stopping, one trial on each core.
#include <iomanip>
#include <iostream>
#include <tuned/tune.hpp>

#include "images.hpp"
#include "perceptron.hpp"

namespace tune = tuned::tune;

constexpr int epochs = 18;
constexpr std::size_t validation_images = 5000;
constexpr const char* model_file = "perceptron.bin";

PerceptronSettings settings(const tune::Params& params, int trial_id) {
  return {.width = params.get<int>("width"),
          .learning_rate = params.get<double>("learning_rate"),
          .weight_decay = params.get<double>("weight_decay"),
          .dropout = params.get<double>("dropout"),
          .epochs = epochs,
          .seed = static_cast<unsigned>(trial_id)};
}

/// One trial. The spans show the node's one copy of the images, in shared memory.
void train(tune::Trial& trial, std::span<const std::uint8_t> pixels,
           std::span<const std::uint8_t> labels) {
  const Images all{pixels, labels};
  const Images training = all.first(all.size() - validation_images);
  const Images validation = all.last(validation_images);

  Perceptron model(settings(trial.params(), trial.id()));
  if (const auto folder = trial.checkpoint()) model.load(*folder / model_file);
  const auto save = [&](const std::filesystem::path& folder) { model.save(folder / model_file); };
  do {
    model.train_epoch(training);
  } while (trial.report({{"accuracy", model.accuracy(validation)}}, save));
}

int main() try {
  const tune::Space space{{"width", tune::choice({192, 256, 320})},
                          {"learning_rate", tune::loguniform(4e-4, 3e-3)},
                          {"weight_decay", tune::loguniform(1e-3, 0.2)},
                          {"dropout", tune::uniform(0.05, 0.3)}};

  const ImageFiles images = read_fashion_mnist("train");
  const tune::Results results =
      tune::run(tuned::connect(), tune::trainable(train, images.pixels, images.labels), space,
                {.metric = "accuracy",
                 .mode = tune::Mode::max,
                 .num_samples = 16,
                 .max_iterations = epochs,
                 .searcher = tune::auto_search(),
                 .scheduler = tune::auto_schedule()});

  // The test images play no part in the choice: only the winner sees them, once.
  const tune::TrialResult best = results.best();
  Perceptron winner(settings(best.params, best.id));
  winner.load(best.checkpoint.value() / model_file);
  const ImageFiles test = read_fashion_mnist("t10k");

  std::cout << std::fixed << std::setprecision(4);
  std::cout << "best trial " << best.dir.string() << '\n';
  std::cout << "validation accuracy " << best.metrics.at("accuracy") << '\n';
  std::cout << "test accuracy " << winner.accuracy(test.view()) << '\n';
} catch (const std::exception& error) {
  std::cerr << "fashion_mnist: " << error.what() << '\n';
  return 1;
}
