#include "tests/tune/program/output/reading.hpp"

namespace tuned::program {
namespace {

/// What each line that the refusal offers would read.
std::vector<Values> offered_readings(const std::string& output, const std::string& metric,
                                     std::size_t count = 2) {
  const std::string message = doubt_about(output, {metric});
  std::vector<Values> readings;
  for (const Reading& reading : offered_in(message, metric))
    readings.push_back(values_of(output, reading));
  EXPECT_EQ(readings.size(), count) << message;
  std::ranges::sort(readings);
  return readings;
}

TEST(Source, ALineThatRepeatsAValueIsNoIteration) {
  for (const char* output : {
           "Epoch 1 loss: 0.75\nNew best loss: 0.75\nEpoch 2 loss: 0.25\nNew best loss: "
           "0.25\nEpoch 3 loss: 0.5\nFinal loss: 0.5",
           "New best loss: 0.75\nEpoch 1 loss: 0.75\nNew best loss: 0.25\nEpoch 2 loss: "
           "0.25\nEpoch 3 loss: 0.5\nBest loss: 0.25",
           "saving, loss=0.75\nepoch=1 loss=0.75\nsaving, loss=0.25\nepoch=2 loss=0.25\nepoch=3 "
           "loss=0.5",
           "loss=0.75 best loss=0.75\nloss=0.25 best loss=0.25\nloss=0.5 best loss=0.25",
           "loss=0.75\nloss=0.25\nloss=0.5\nlowest loss 0.25 at epoch 2\nfinal loss: 0.50000001",
           "epoch 1 loss=0.75\nepoch 2 (best) loss=0.25\nepoch 3 loss=0.5",
           "epoch 1 loss=0.75\nbest epoch 2 loss=0.25\nepoch 2 loss=0.25\nepoch 3 loss=0.5\nbest "
           "epoch 2 loss=0.25",
           "{\"epoch\": 1, \"loss\": 0.75}\n{\"epoch\": 2, \"loss\": 0.25}\n{\"epoch\": 3, "
           "\"loss\": 0.5}\nbest loss: 0.25",
       }) {
    EXPECT_THAT(values_of(output), ElementsAre(0.75, 0.25, 0.5)) << output;
  }
  EXPECT_THAT(values_of("e 1 loss=0.312\nFinal loss=0.31234\nBest loss: 0.31"), ElementsAre(0.312));
  EXPECT_THAT(values_of("e 1 loss=1\nNew best loss=1\ne 2 loss=1\ne 3 loss=1"),
              ElementsAre(1, 1, 1));
}

TEST(Source, WhatChangesFromLineToLineMakesNoOtherKind) {
  for (const char* output : {
           "Tue Dec 31 23:59:59 INFO loss=2\nWed Jan  1 00:00:01 WARNING loss=1",
           "epoch=1 loss=2\nepoch=2 acc=0.9 lr=1e-05 loss=1 (saved)",
           "Epoch 1 took 1 second, loss: 2\nEpoch 2 took 2 minutes, loss: 1 *",
           "run 3fa9c a/b.png loss=2\nrun 77e01 c/d.png loss=1",
           "50%|\u2588\u258f  | 1/2 [1.1s/it, loss=2]\n100%|\u2588\u2588| 2/2 [9it/s, loss=1]",
           "acc=nan loss=2\nacc=0.5 loss=1",
           "loss: 2 (8/300)\nloss improved from 2 to 1\nloss: 1% (300/300)",
           "loss: 2 (+0.5)\nloss: 1 (12%)",
           "loss=2 status=better\nloss=1 status=worse",
           "{\"loss\": 2, \"note\": \"good\"}\n{\"loss\": 1, \"note\": \"bad\", \"acc\": 3}",
       }) {
    EXPECT_THAT(values_of(output), ElementsAre(2, 1)) << output;
  }
  EXPECT_THAT(values_of("val_loss=2\nTest:\nacc=1\nval_loss=1", {"val_loss"}), ElementsAre(2, 1));
  EXPECT_THAT(values_of("loss=2\nTest:\n  acc=1\nloss=1"), ElementsAre(2, 1));
}

TEST(Source, OfTwoEachIsOfferedWithALineThatSelectsIt) {
  for (const char* output : {
           "validation loss: 8\ntraining loss: 1\nvalidation loss: 7\ntraining loss: 2",
           "loss: 1\nval loss: 8\nloss: 2\nval loss: 7",
           "train loss=1, val loss=8\ntrain loss=2, val loss=7",
           "[train] epoch 1 loss=1\n[val] epoch 1 loss=8\n[train] epoch 2 loss=2\n[val] epoch 2 "
           "loss=7",
           "train | loss=1, lr=0.1\nvalid | loss 8 | bsz 8\ntrain | loss=2, lr=0.1\nvalid | loss 7 "
           "| bsz 8",
           "Test: [39/39] loss:  1 (   8)\nTest: [39/39] loss: 2 ( 7)",
           "loss=1 split=train\nloss=8 split=val\nloss=2 split=train\nloss=7 split=val",
           "loss: 1 (train)\nloss: 8 (test)\nloss: 2 (train)\nloss: 7 (test)",
           "step=1 loss=1\nstep=2 loss=2\nepoch=1 loss=8\nepoch=2 loss=7",
           "epoch=1 step=5 loss=1\nepoch=1 loss=8\nepoch=2 step=5 loss=2\nepoch=2 loss=7",
           "top-1 loss: 1\ntop-5 loss: 8\ntop-1 loss: 2\ntop-5 loss: 7",
           "50/50 1s 9ms/step - loss: 1\n50/50 1s 9ms/step - loss: 2\n9/9 0s 2ms/step - loss: "
           "8\n9/9 0s 2ms/step - loss: 7",
           "Training:\n  loss: 1\nValidation:\n  loss: 8\nTraining:\n  loss: 2\nValidation:\n  "
           "loss: 7",
           "p50 loss: 1\np99 loss: 8\np50 loss: 2\np99 loss: 7",
           "train_acc: 1 loss: 1\nval_acc: 1 loss: 8\ntrain_acc: 1 loss: 2\nval_acc: 1 loss: 7",
           "loss: 1 -> 8\nloss: 2 -> 7",
           "[rank0] epoch 1 loss: 1\n[rank1] epoch 1 loss: 8\n[rank0] epoch 2 loss: 2\n[rank1] "
           "epoch 2 loss: 7",
           "== On training data ==\nloss=1\nloss=2\n== On test data ==\nloss=8\nloss=7",
           "epoch 1 train.csv loss=1\nepoch 1 test.csv loss=8\nepoch 2 train.csv loss=2\nepoch 2 "
           "test.csv loss=7",
           "INFO inner | loss=1\nINFO valid | loss 8\nINFO inner | loss=2\nINFO valid | loss "
           "7\nINFO train | loss 2",
           "loss=1 loss=8\nloss=2 loss=7",
           "loss: 1 [ms] (mean)\nloss: 8 [ms] (mean, across all)\nloss: 2000 [us] (mean)\nloss: 7 "
           "[ms] (mean, across all)",
           "loss: 1 ms\nloss: 8 ms (EMA)\nloss: 2e3 us\nloss: 7 ms (EMA)",
           "loss: 1\nloss: 8 (EMA)\nloss: 0.2e1\nloss: 7 (EMA)",
           "rank 0: loss=1\nrank 1: loss=8\nrank 0: loss=2\nrank 1: loss=7",
           "Mon [\u8bad\u7ec3] loss=1\nMon [\u9a8c\u8bc1] loss=8\nTue [\u8bad\u7ec3] loss=2\nTue "
           "[\u9a8c\u8bc1] loss=7",
           "Mon [a] loss=1\nMon [b] loss=8\nTue [a] loss=2\nTue [b] loss=7",
           "[a] loss=1\nbest [a] loss=1\n[b] loss=8\n[a] loss=2\n[b] loss=7",
           "loss: 1\nTest:\n  loss: 8\nloss: 2\nTest:\n  loss: 7",
           "epoch 1 loss: 1\nTest:\nloss: 8\nepoch 2 loss: 2\nTest:\nloss: 7",
           "val loss: 1\nTest:\nloss: 8\nval loss: 2\nTest:\nloss: 7",
           "Train:\n epoch 1 loss: 1\nTest:\n epoch 1 loss: 8\nTrain:\n epoch 2 loss: 2\nTest:\n "
           "epoch 2 loss: 7",
           "Train:\nEpoch 1\nloss: 1\nEpoch 2\nloss: 2\nTest:\nEpoch 1\nloss: 8\nEpoch 2\nloss: 7",
           "step 1 loss: 1\nstep 2 loss: 2\nTest:\nloss: 8\nloss: 7",
           "Epoch 1\nloss: 1\nValidation:\nloss: 8\nEpoch 2\nloss: 2\nValidation:\nloss: 7",
           "Epoch 1/2\n1s - loss: 1\nEpoch 2/2\n1s - loss: 2\n1s - loss: 8\n1s - loss: 7",
           "Train:\nAverage loss: 1\nTest:\nAverage loss: 8\nTrain:\nAverage loss: "
           "2\nTest:\nAverage loss: 7",
           "{\n\"mode\": \"train\",\n\"loss\": 1\n}\n{\n\"mode\": \"val\",\n\"loss\": "
           "8\n}\n{\n\"mode\": \"train\",\n\"loss\": 2\n}\n{\n\"mode\": \"val\",\n\"loss\": 7\n}",
           "{'mode': 'train', 'm': {'loss': 1}}\n{'mode': 'val', 'm': {'loss': 8}}\n{'mode': "
           "'train', 'm': {'loss': 2}}\n{'mode': 'val', 'm': {'loss': 7}}",
           "loss=1\nloss=2\n\u2502 loss \u2502 8 \u2502\n\u2502 loss \u2502 7 \u2502",
           "{\"mode\": \"train\", \"loss\": 1}\n{\"mode\": \"val\", \"loss\": 8}\n{\"mode\": "
           "\"train\", \"loss\": 2}\n{\"mode\": \"val\", \"loss\": 7}",
       }) {
    EXPECT_THAT(offered_readings(output, "loss"), ElementsAre(Values{1, 2}, Values{8, 7}))
        << output;
  }
  EXPECT_THAT(doubt_about("a loss=0.693\nb loss=0.693\na loss=0.5\nb loss=0.6"),
              HasSubstr("two ways"));
  EXPECT_THAT(doubt_about("loss=0.8\nfinal loss=0.83"), HasSubstr("two ways"));
}

TEST(Source, AnOfferedPatternKeepsToItsPlaceAndItsSectionAndReadsNaN) {
  EXPECT_THAT(offered_readings("loss=1 loss=8 loss=5\nloss=2 loss=7 loss=6", "loss"),
              ElementsAre(Values{1, 2}, Values{8, 7}));
  EXPECT_THAT(offered_readings("Train:\nloss: 3 (4)\nTest:\nloss: 1 (8)\nloss: 2 (7)", "Test/loss"),
              ElementsAre(Values{1, 2}, Values{8, 7}));
  EXPECT_THAT(offered_readings("[a] loss=1\n[b] loss=8\n[a] loss=NaN\n[b] loss=7", "loss"),
              Contains(ElementsAre(1, ::testing::IsNan())));
}

TEST(Source, AClosingLineInTheSourcesFormIsNoFurtherIteration) {
  for (const char* output : {"[1]\tloss: 2\n[2]\tloss: 1\nBest iteration is:\n[2]\tloss: 1",
                             "{'loss': 2, 'epoch': 1.0}\n{'loss': 1, 'epoch': 2.0}\n{'loss': 1, "
                             "'epoch': 2.0}\n  loss = 1"}) {
    EXPECT_THAT(values_of(output), ElementsAre(2, 1)) << output;
  }
  EXPECT_THAT(doubt_about("Epoch 1/2\n1s - loss: 2\nEpoch 2/2\n1s - loss: 1\n0s - loss: 3"),
              HasSubstr("two ways"));
  EXPECT_THAT(doubt_about("fold 1 loss: 2\nfold 2 loss: 1\nfold 3 loss: 3\nmean loss: 2"),
              HasSubstr("metric: mean loss"));
}

TEST(Source, ABlankAfterAValueInEachEpochIsNaN) {
  const std::string two = "{\"epoch\": 1, \"loss\": 2}\n{\"epoch\": 3, \"loss\": 1}\n";
  const std::string blank = "{\"epoch\": 4, \"loss\": null}\n";
  EXPECT_THAT(values_of(two + blank), ElementsAre(2, 1, ::testing::IsNan()));
  EXPECT_THAT(values_of(blank + two + blank), ElementsAre(2, 1));
}

TEST(Source, ALossThatTurnsNaNAfterTheLastValueHasDiverged) {
  const std::string two = "train_loss=3 val=2\ntrain_loss=2 val=1\n";
  for (const Reading& reading : {Reading{"val"}, Reading{"val", {{"val", R"(val=(\S+))"}}}}) {
    EXPECT_THAT(values_of(two + "train_loss=nan", reading), ElementsAre(2, 1, ::testing::IsNan()));
    for (const std::string& sound :
         {two + "train_loss=nan\ntrain_loss=1", two + "aux_loss=nan", "norm=1\n" + two + "norm=nan",
          "aux_loss=1\naux_loss=nan\n" + two + "aux_loss=nan"}) {
      EXPECT_THAT(values_of(sound, reading), ElementsAre(2, 1)) << sound;
    }
  }
}

TEST(Source, EachDataSetUnderAHeadingIsASource) {
  for (const char* form : {"Dataset: {}\nModel: svm\nloss: {}\nloss: {}\n",
                           "Training on {}\nepoch 1 loss={}\nepoch 2 loss={}\n",
                           "Now for {}\nEpoch 1/2\nloss: {}\nEpoch 2/2\nloss: {}\n"}) {
    const std::string output = fmt::format(fmt::runtime(form), "iris", 8, 7) +
                               fmt::format(fmt::runtime(form), "wine", 2, 1);
    EXPECT_THAT(doubt_about(output), HasSubstr("two ways")) << output;
  }
  EXPECT_THAT(offered_readings("Training on iris\nepoch 1 loss=8\nepoch 2 loss=7\n"
                               "Training on wine\nepoch 1 loss=2\nepoch 2 loss=1",
                               "loss"),
              ElementsAre(Values{2, 1}, Values{8, 7}));
  for (const char* output :
       {"Training\nepoch 1 loss=3\nepoch 2 loss=2\nFine-tuning\nepoch 1 loss=1",
        "Dataset: iris\nResults:\nloss=3\nloss=2\nModel: saved\nloss=1",
        "Task: a\nepoch 1 loss=3\nTask: b\nepoch 2 loss=2\nSaving\nepoch 2 loss=1"}) {
    EXPECT_THAT(values_of(output), ElementsAre(3, 2, 1)) << output;
  }
}

TEST(Source, ASplitInTheNameOfAFileMakesAnotherKind) {
  for (const char* form :
       {"Evaluating on {}.csv loss: {}\n", "Results for data/{}.txt: loss={}\n",
        "on X_{}2.npy loss={}\n", "loss: {1} ({0}.csv)\n", "loss={1} file=a/{0}.csv\n",
        "{{\"file\": \"{}.csv\", \"loss\": {}}}\n"}) {
    std::string output;
    for (const auto& [split, value] :
         {std::pair("valid", 8), {"train", 1}, {"valid", 7}, {"train", 2}})
      output += fmt::format(fmt::runtime(form), split, value);
    EXPECT_THAT(offered_readings(output, "loss"), ElementsAre(Values{1, 2}, Values{8, 7}))
        << output;
  }
  EXPECT_THAT(values_of("on train_1.csv loss=2\non train_2.csv loss=1"), ElementsAre(2, 1));
}

TEST(Source, FoldsAndSeedsAreNoProgress) {
  for (const char* output :
       {"Fold 1 loss: 1\nFold 2 loss: 5\nMean time: 4\nMean: 3.000",
        "seed 7 loss: 1\nseed 9 loss: 5\naverage over 2 seeds: 3",
        ("[CV 1/2] END C=1;, loss=1 total time= 0.1s\n[CV 2/2] END C=1;, loss=5 total time= "
         "0.1s\nCV score 3"),
        "--- Fold 1/2 ---\nloss: 1\n--- Fold 2/2 ---\nloss: 5\nmean=3 +/- 2",
        "{\"fold\": 0, \"loss\": 1}\n{\"fold\": 1, \"loss\": 5}\n{\"mean\": 3}"}) {
    EXPECT_THAT(offered_readings(output, "loss"), ElementsAre(Values{1, 5}, Values{3})) << output;
  }
  const std::string folds = "fold=1 loss=1\nfold=2 loss=5\nmean time: 4";
  EXPECT_THAT(doubt_about(folds), HasSubstr("`repeats`"));
  EXPECT_THAT(values_of(folds, offered_in(doubt_about(folds), "loss").at(0)), ElementsAre(1, 5));
  EXPECT_THAT(values_of(folds, {"loss", {}, "fold"}), ElementsAre(1, 5));
  EXPECT_THAT(doubt_about("fold 1 epoch 1 loss=2\nfold 1 epoch 2 loss=1\nfold 2 epoch 1 loss=3"),
              HasSubstr("2 folds"));
  for (const char* output :
       {"fold 3 loss=2\nfold 3 loss=1", "epoch=1 seed=5 loss=2\nepoch=2 seed=6 loss=1"})
    EXPECT_THAT(values_of(output), ElementsAre(2, 1)) << output;
}

TEST(Source, AnEpochWithoutANumberNeverLeavesAnEarlierValue) {
  const std::string first = "epoch 1 loss: 2\nepoch 2 loss: ";
  for (const char* text : {"[0.5]", "[[ 0.5 ]]", "tf.Tensor(0.5, shape=(), dtype=float32)"})
    EXPECT_THAT(values_of(first + text), ElementsAre(2, 0.5)) << text;
  for (const char* text : {"None", "N/A", "null, acc: 1", "-", ""})
    EXPECT_THAT(values_of(first + text), ElementsAre(2, ::testing::IsNan())) << text;
  for (const char* text : {"[0.5, 0.4]", "diverged", "<Future>", "?\nepoch 3 loss: 1"}) {
    EXPECT_THAT(refusal(ErrorCode::failed, [&] { return values_of(first + text); }),
                HasSubstr("epoch 2 loss: "))
        << text;
  }
  refusal(ErrorCode::failed, [] { return values_of("{\"loss\": 2}\n{\"loss\": \"error\"}"); });
  for (const char* output :
       {"loss: mse\nloss: 2\nloss: 1\nhistory of loss: [2, 1]\nbest loss: None",
        "epoch 1 loss: N/A\nepoch 2 loss: 2\nepoch 3 loss: N/A\nepoch 4 loss: 1\nepoch 5 loss: N/A",
        "epoch 1 loss: 2\nepoch 2 loss: computing\nepoch 2 loss: 1\nepoch 2 loss: improved",
        "{\"loss\": [2]}\n{\"loss\": [1]}"}) {
    EXPECT_THAT(values_of(output), ElementsAre(2, 1)) << output;
  }
}

TEST(Source, AHeadingWhoseLinesAreNotIndentedTakesOnlyItsOwn) {
  EXPECT_THAT(offered_readings("loss: 1\nTest:\nloss: 8\nloss: 2\nTest:\nloss: 7", "Test/loss", 4),
              ElementsAre(Values{1}, Values{1, 2}, Values{8, 2, 7}, Values{8, 7}));
  EXPECT_THAT(
      values_of("step 1 loss: 1\nTest:\nloss: 8\nstep 2 loss: 2\nTest:\nloss: 7", {"Test/loss"}),
      ElementsAre(8, 7));
  for (const char* output : {"Training:\nepoch 1 loss: 1\nValidation:\nepoch 1 loss: "
                             "8\nTraining:\nepoch 2 loss: 2\nValidation:\nepoch 2 loss: 7",
                             "epoch 1 loss: 1\nValidation:\nepoch 1 loss: 8\nepoch 2 loss: "
                             "2\nValidation:\nepoch 2 loss: 7"}) {
    EXPECT_THAT(offered_readings(output, "loss"), ElementsAre(Values{1, 2}, Values{8, 7}))
        << output;
  }
  EXPECT_THAT(values_of("Training:\nstep 1 loss: 3\nTest:\nacc: 1\nstep 2 loss: 2\nstep 3 loss: "
                        "1\nTest:\nacc: 1"),
              ElementsAre(3, 2, 1));
}

TEST(Source, TheLinesAfterALoneHeadingMayBeTheTrainings) {
  const std::string output = "loss: 1\nTest:\nloss: 8\nloss: 2\nloss: 3\nloss: 4";
  for (const char* metric : {"loss", "Test/loss"}) {
    EXPECT_THAT(offered_readings(output, metric, 4),
                ElementsAre(Values{1}, Values{1, 2, 3, 4}, Values{8}, Values{8, 2, 3, 4}));
    EXPECT_THAT(offered_readings("Test:\nloss: 8\nloss: 2", metric, 3),
                ElementsAre(Values{2}, Values{8}, Values{8, 2}));
  }
  EXPECT_THAT(doubt_about(output, {"loss", {{"loss", R"(Test.*\nloss: (\S+))"}}}),
              AllOf(HasSubstr("loss: 8"), HasSubstr("loss: 4")));
  EXPECT_THAT(doubt_about("Val:\nloss: 8\nloss: 2\nTest:\nloss: 7", {"Val/loss"}),
              HasSubstr("nothing shows"));
  for (const char* clear :
       {"loss: 1\nTest:\n  loss: 8\n  loss: 7", "step 1 loss: 1\nTest:\nloss: 8\nloss: 7",
        "Train:\nloss: 1\nTest:\nloss: 8\nloss: 7",
        "Test:\nloss: 8\nloss: 7\nTraining:\nloss: 1"}) {
    EXPECT_THAT(values_of(clear, {"Test/loss"}), ElementsAre(8, 7)) << clear;
  }
  EXPECT_THAT(values_of("--- Loading test data ---\nloss: 2\nloss: 1"), ElementsAre(2, 1));
}

TEST(Source, TwoSubjectsInOneEpochAreTwoSources) {
  for (const char* form :
       {"{0}.csv loss: {1}\n", "epoch {2} data/{0}.npy: loss={1}\n", "loss: {1} ({0}.txt)\n",
        "loss={1} file={0}.h5\n", "{{\"file\": \"{0}.csv\", \"loss\": {1}}}\n",
        "set{3}.csv loss={1}\n", "epoch {2} cifar{3} loss={1}\n", "loss: {1} (model {0})\n",
        "loss: {1} on set_{0}\n", "Model {0}:\n  acc: 3\n  loss: {1}\n",
        "=== Model {0} ===\nloss: {1}\n", "## Model {0}\nloss = {1}\n\n",
        "Evaluating model {0}...\nloss: {1}\n", "Model {0}\n-----\nloss: {1}\n\n",
        "{{\"model\": \"svm_{0}\", \"loss\": {1}}}\n", "loss: {1} - model_{0}\n"}) {
    std::string output;
    for (const auto& [name, value, epoch, size] :
         {std::tuple("a", 8, 1, 10), {"ba", 1, 1, 100}, {"a", 7, 2, 10}, {"ba", 2, 2, 100}})
      output += fmt::format(fmt::runtime(form), name, value, epoch, size);
    EXPECT_THAT(offered_readings(output, "loss"), ElementsAre(Values{1, 2}, Values{8, 7}))
        << output;
  }
  for (const char* output : {"a.csv loss: 1\nb.csv loss: 8", "loss: 1\nloss: 8 (baseline)"})
    EXPECT_THAT(offered_readings(output, "loss"), ElementsAre(Values{1}, Values{8})) << output;
  for (const char* output :
       {"ckpt_3.pt loss: 2\nckpt_4.pt loss: 1", "m-3fa9c.pt loss: 2\nm-77e01.pt loss: 1",
        "epoch 1 best.pt loss: 2\nepoch 2 last.pt loss: 1",
        "step 1 a.csv loss=2\nstep 2 b.csv loss=1", "Epoch 1\na.pt loss: 2\nEpoch 2\nb.pt loss: 1",
        "loss: 2 - acc: 3\nloss: 1 - val_acc: 3",
        "Evaluating model...\nloss: 2\nEvaluating model...\nloss: 1",
        "loss: 2 (improved)\nloss: 1 (no change)",
        "Config:\n  lr: 1\nloss: 2\nSamples:\nsome text\nloss: 1",
        "Round 1:\nloss: 2\nRound 2:\nloss: 1"}) {
    EXPECT_THAT(values_of(output), ElementsAre(2, 1)) << output;
  }
  for (const char* output :
       {"class=0 loss=2\nclass=1 loss=1", "subject 1 loss: 2\nsubject 2 loss: 1",
        "threshold=0.3 loss=2\nthreshold=0.5 loss=1"})
    EXPECT_THAT(doubt_about(output), HasSubstr("the last is not the result")) << output;
}

TEST(Source, ALineThatAPatternMissesForItsValueNeverLeavesAnEarlierValue) {
  const auto values = [](const char* pattern, const std::string& output) {
    return values_of(output, {"loss", {{"loss", pattern}}});
  };
  for (const auto& [pattern, form, unit] :
       {std::tuple("loss: ([0-9.]+)", "epoch {0} loss: {1}\n", ""),
        {"loss=([0-9.]+)%", "loss={1}, lr=3\n", "%"},
        {"took ([0-9.]+) s$", "took {1}\n", " s"},
        {"\"loss\": ([0-9.]+)", "{{\"loss\": {1}}}\n", ""},
        {R"(^\d+ +[0-9.]+ +([0-9.]+))", "{0} 0.5 {1}\n", ""},
        {R"(Test.*\n *loss: ([0-9.]+))", "loss: None\nTest:\n  loss: {1}\n", ""}}) {
    const auto line = [&](int epoch, const std::string& text) {
      return fmt::format(fmt::runtime(form), epoch, text);
    };
    const std::string two = line(2, std::string("2") + unit);
    const std::string one = line(4, std::string("1") + unit);
    for (const char* blank : {"None", "N/A", "null", "nan"}) {
      SCOPED_TRACE(line(5, blank));
      EXPECT_THAT(values(pattern, fmt::format("{}{}{}", two, one, line(5, blank))),
                  ElementsAre(2, 1, ::testing::IsNan()));
      EXPECT_THAT(
          values(pattern, fmt::format("{}{}{}{}", two, line(3, blank), one, line(5, blank))),
          ElementsAre(2, 1));
      EXPECT_THAT(values(pattern, line(1, blank) + two + line(3, blank)), ElementsAre(2));
    }
  }
  EXPECT_THAT(values("loss.*?([0-9.]+)", "loss: 2 lr: 3\nloss: None lr: 3"),
              ElementsAre(2, ::testing::IsNan()));
  const char* const plain = R"(loss:? (\d+\.\d+))";
  EXPECT_THAT(values(plain, "loss: 0.5\nloss: -0.5\nloss: 1e-05\nloss: 0"),
              ElementsAre(0.5, -0.5, 1e-5, 0));
  EXPECT_THAT(values(plain, "loss: 0.5\nloss:"), ElementsAre(0.5, ::testing::IsNan()));
  EXPECT_THAT(
      refusal(ErrorCode::failed, [&] { return values(plain, "loss: 0.5\nloss: diverged"); }),
      HasSubstr("loss: diverged"));
  for (const char* output :
       {"loss: 2.0\nloss: 1.0\nbest loss: None", "loss 2.0\nloss 1.0\nloss fell",
        "loss: 2.0\nloss: better\nloss: 1.0\nloss: better",
        "loss: -1\nloss: 2.0\nloss: -1\nloss: 1.0\nloss: -1"})
    EXPECT_THAT(values(plain, output), ElementsAre(2, 1)) << output;
  EXPECT_THAT(values("^([0-9.]+)$", "2\n1\nNone"), ElementsAre(2, 1));
}

TEST(Source, ABlankIsNaNAlsoWithoutAnEpochAndAfterAWarmUp) {
  for (const char* output : {"{\"loss\": 3}\n{\"loss\": 2}\n{\"loss\": 1}\n{\"loss\": null}",
                             "{\"step\": 1, \"loss\": 3}\n{\"step\": 2, \"loss\": 2}\n{\"step\": "
                             "3, \"loss\": 1}\n{\"step\": 4, \"loss\": null}",
                             "loss: None\nloss: 3\nloss: 2\nloss: 1\nloss: None"}) {
    EXPECT_THAT(values_of(output), ElementsAre(3, 2, 1, ::testing::IsNan())) << output;
  }
  for (const char* output :
       {"{\"loss\": 2}\n{\"loss\": null, \"total_s\": 9}",
        "{\"epoch\": 1, \"loss\": 2}\n{\"epoch\": 2, \"loss\": null, \"test_loss\": 9}"})
    EXPECT_THAT(values_of(output), ElementsAre(2)) << output;
}

TEST(Source, BlanksAreNaNOnceAnEvaluationIsOverdue) {
  const Reading strict{"loss", {{"loss", R"(loss"?[=:] ?([0-9.]+))"}}};
  const Reading loose{"loss", {{"loss", "loss.*?([0-9.]+)"}}};
  for (const char* form : {"epoch {} loss={} acc=0.9\n", "{{\"epoch\": {}, \"loss\": {}}}\n"}) {
    for (const Reading& reading : {Reading{"loss"}, strict, loose}) {
      // One character an epoch: its value, or a dot for a blank.
      const auto last_of = [&](std::string_view epochs) {
        std::string output;
        for (int epoch = 0; const char value : epochs) {
          output += fmt::format(fmt::runtime(form), ++epoch,
                                value == '.' ? "null" : std::string(1, value));
        }
        const Values values = values_of(output, reading);
        return values.empty() ? -1 : values.back();
      };
      SCOPED_TRACE(form + ::testing::PrintToString(reading.patterns));
      for (const char* epochs : {"..1..", "..2..1.", "..3..2..1..", "3..2.1..", "43.2...1......."})
        EXPECT_EQ(last_of(epochs), 1) << epochs;
      for (const char* epochs :
           {"..1...", "..2..1...", "4.321..", ".....3.2.1..", "43.2...1........"})
        EXPECT_THAT(last_of(epochs), ::testing::IsNan()) << epochs;
    }
  }
  EXPECT_THAT(values_of("{'epoch': 1, 'val': {'loss': 2}}\n{'epoch': 2, 'val': {'loss': None}}"),
              ElementsAre(2, ::testing::IsNan()));
  EXPECT_THAT(values_of("loss= 2\nloss= -1.5", strict), ElementsAre(2, -1.5));
  refusal(ErrorCode::failed,
          [&] { return values_of("loss=2\nloss=None\nloss=1\nloss=diverged", strict); });
}

TEST(Source, ALoosePatternNeverTakesTheNumberAfterAMissingValue) {
  for (const char* pattern : {"loss.*?([0-9.]+)", R"(loss=\D*(\S+))"}) {
    SCOPED_TRACE(pattern);
    const Reading reading{"loss", {{"loss", pattern}}};
    for (const char* blank : {"None acc=0.9", "nan acc=0.9", "N/A, 0.9", "- acc=0.9", ", acc=0.9",
                              " acc=0.9", "None"}) {
      EXPECT_THAT(values_of(fmt::format("loss={0}\nloss=2 acc=0.9\nloss={0}", blank), reading),
                  ElementsAre(2))
          << blank;
      EXPECT_THAT(values_of(fmt::format("loss=2 acc=0.9\nloss={}", blank), reading),
                  ElementsAre(2, ::testing::IsNan()))
          << blank;
    }
    refusal(ErrorCode::failed,
            [&] { return values_of("loss=2 acc=0.9\nloss=diverged acc=0.9", reading); });
  }
  for (const char* line :
       {"loss - 2", "loss (reduction=none): 2", "lr=None loss=2", "loss: mean=2"})
    EXPECT_THAT(values_of(line, {"loss", {{"loss", "loss.*?([0-9.]+)"}}}), ElementsAre(2)) << line;
  refusal(ErrorCode::failed, [] {
    return values_of("loss: 2 acc: 0.9\nloss:  acc: 0.9", {"loss", {{"loss", "loss.*?([0-9.]+)"}}});
  });
  EXPECT_THAT(values_of("val_loss=None loss=2", {"loss", {{"loss", "loss=([0-9.]+)"}}}),
              ElementsAre(2));
}

TEST(Source, NumberedNamesAreASeriesOnlyIfTheyNameCheckpointsOrProgress) {
  const auto output = [](const char* form) {
    return fmt::format(fmt::runtime(form), 1, 8) + fmt::format(fmt::runtime(form), 2, 1);
  };
  for (const char* form :
       {"set{}.npy loss: {}\n", "loss: {1} (test_{0}.pt)\n", "model{}.pt loss: {}\n",
        "model_{}.h5 loss: {}\n", "resnet{} loss={}\n", "Dataset {}:\nloss: {}\n"})
    EXPECT_THAT(offered_readings(output(form), "loss"), ElementsAre(Values{1}, Values{8})) << form;
  for (const char* form : {"model_{}000.h5 loss: {}\n", "checkpoint-{} loss: {}\n",
                           "epoch {0} set{0}.npy loss: {1}\n", "Generation {}:\nloss: {}\n"})
    EXPECT_THAT(values_of(output(form)), ElementsAre(8, 1)) << form;
}

TEST(Source, ALimitThatEndsTheFirstFoldGivesNoResult) {
  const auto at_the_limit = [](const std::string& output, bool has_exited) -> std::string {
    Reader reader({"loss"});
    reader.add(Stream::out, output);
    if (has_exited) reader.conclude();
    try {
      reader.require_all_folds();
    } catch (const Ambiguity& doubt) {
      return doubt.what();
    }
    return "";
  };
  for (const char* output :
       {"Fold 1\nloss: 2\n", "fold=0 epoch=1 loss=2\n", "Fold 1: 800 samples\nloss: 2\n",
        "{\"fold\": 0, \"loss\": 2}\n", "Run 1/3\nloss: 2\n", "Run 1/1\nFold 1/5\nloss: 2\n"}) {
    const std::vector<Reading> offered = offered_in(at_the_limit(output, false), "loss");
    ASSERT_THAT(offered, SizeIs(1)) << output;
    EXPECT_THAT(values_of(output, offered[0]), ElementsAre(2)) << output;
    EXPECT_EQ(at_the_limit(output, true), "") << output;
  }
  for (const char* output : {"Fold 1/1\nloss: 2\n", "Fold 3\nloss: 2\n", "seed 1\nloss: 2\n",
                             "Namespace(lr=0.1, fold=0)\nloss: 2\n"})
    EXPECT_EQ(at_the_limit(output, false), "") << output;
  EXPECT_THAT(doubt_about("Fold 1: 800 samples\nloss: 2\nFold 2: 800 samples\nloss: 1"),
              HasSubstr("2 folds"));
}

TEST(Source, ADoubtStandsWhereTheRunIsCutShort) {
  const auto cut_short = [](const char* output) {
    Reader reader({"loss"});
    reader.add(Stream::out, output);
    reader.cut_short();
    return reader.take_rows().size();
  };
  for (const char* output : {"Fold 1 loss: 1\nFold 2 loss: 2\n", "train loss: 1\nval loss: 2\n",
                             "Test:\nloss: 8\nloss: 2\n"})
    EXPECT_THROW(cut_short(output), Ambiguity) << output;
  for (const char* output : {"loss: 3\nloss: 2\nNew best loss: 1\n",
                             "loss: 3\nsaving, loss: 2\nloss: 2\nsaving, loss: 1\n"})
    EXPECT_EQ(cut_short(output), 2U) << output;
}

/// The values of the iterations, with each correction in its place.
Values amended_values(const std::string& output, const std::string& metric = "loss") {
  Reader reader({metric});
  reader.add(Stream::out, output);
  reader.finish();
  reader.conclude();
  Values values;
  for (const Row& row : reader.take_rows()) {
    if (row.amends) values.pop_back();
    values.push_back(row.metrics.at(metric));
  }
  return values;
}

TEST(Source, EachOfKerassBarsIsOneEpochHoweverItIsDrawnOrInterrupted) {
  const auto state = [](int step, const std::string& rest) {
    return std::string(70, '\b') +
           fmt::format("\r\x1b[1m{:2}/63\x1b[0m \u2501\u2501 0s 9ms/step - loss: {}", step, rest);
  };
  const Words starts{"", state(1, "9"), state(1, "9") + state(57, "8 "),
                     state(1, "9") + state(63, "8")};
  for (const std::string& first : starts) {
    for (const std::string& second : starts) {
      for (const std::string remark : {"", "\nEpoch 1: saving model to a.keras\n"}) {
        const std::string output =
            fmt::format("Epoch 1/3\n{0}{2}{3}Epoch 2/3\n{1}{2}{4}Epoch 3/3\n{0}{2}{5}", first,
                        second, remark, state(63, "3 - val_loss: 6\n"),
                        state(63, "2 - val_loss: 5\n"), state(63, "1 - val_loss: 4\n"));
        EXPECT_THAT(amended_values(output), ElementsAre(3, 2, 1)) << output;
        EXPECT_THAT(amended_values(output, "val_loss"), ElementsAre(6, 5, 4)) << output;
      }
    }
  }
}

TEST(Source, TheCursorMayGoBackInAnyWay) {
  EXPECT_THAT(amended_values("fit: \x1b[sEpoch 1 loss: 3\x1b[uEpoch 2 loss: 2\n"),
              ElementsAre(3, 2));
  for (const std::string& back :
       Words{"\r", std::string(40, '\b'), std::string(40, '\b') + '\r', "\x1b[1000D",
             "\x1b[2K\x1b[1G", "\x1b[u", "\0338", "\x1b[H"}) {
    EXPECT_THAT(
        amended_values(fmt::format("Epoch 1 loss: 9{0}Epoch 1 loss: 3{0}Epoch 2 loss: 2\n", back)),
        ElementsAre(3, 2))
        << back;
  }
  for (const char* line :
       {"loss: \x1b[s9.5\x1b[u2", "loss: 9.5\x1b[3D2", "loss: 9.5\x1b[7G2", "loss: 9.5\r\x1b[6C2",
        "loss: 2\b\b", "loss: 2\x1b[20G5 left", "bar\n\x1b[Abar\x1b[Bloss: 2"})
    EXPECT_THAT(amended_values(std::string("loss: 3\n") + line + '\n'), ElementsAre(3, 2)) << line;
}

TEST(Source, ALineOnBothStreamsCountsOnce) {
  Reader reader({"loss"});
  for (const char* line : {"loss=3\n", "loss=2\n", "loss=1\n"}) {
    reader.add(Stream::err, line);
    reader.add(Stream::out, line);
  }
  EXPECT_THAT(reader.take_rows(), SizeIs(3));
}

TEST(Source, AResumedRunMaySpeakOfEarlierValues) {
  EXPECT_THAT(
      values_of("Resumed at epoch 3, loss=0.5\nEpoch 4 loss=0.6\nBest loss=0.1", {"loss"}, 0.5),
      ElementsAre(0.6));
  EXPECT_THAT(values_of("Epoch 4 loss=0.5\n", {"loss"}, 0.5), ElementsAre(0.5));
}

TEST(Source, ABarGivesOneValueForEachEpochThatItNames) {
  EXPECT_THAT(
      values_of(
          "\rEpoch 0: 1/2 loss=9\rEpoch 0: 2/2 loss=3\rEpoch 1: 1/2 loss=3\rEpoch 1: 2/2 loss=2\n"),
      ElementsAre(3, 2));
  EXPECT_THAT(values_of("\r 50%| 1/2 [epoch=9, loss=3]\r100%| 2/2 [epoch=10, loss=2]\n"),
              ElementsAre(3, 2));
  EXPECT_THAT(values_of("epoch 1 loss=3\repoch 2 loss=2\r"), ElementsAre(3, 2));
  EXPECT_THAT(values_of("\rEpoch: 50%| loss=3\rEpoch: 100%| loss=2\n"), ElementsAre(2));
  // A second bar below it, and its last value only after that.
  EXPECT_THAT(
      values_of("\rEpoch 1: 100%|#| loss=9\n\rValidation: 1/1\x1b[A\n\r     \x1b[A\rEpoch 1: "
                "100%|#| loss=3"
                "\rEpoch 2: 100%|#| loss=3\n\rValidation: 1/1\x1b[A\rEpoch 2: 100%|#| loss=2\n"),
      ElementsAre(3, 2));
  // One that is wiped out leaves the word to the line that follows.
  EXPECT_THAT(values_of("\rEpoch 1: 9%| loss=9\r   \rEpoch 1 loss=3\n\rEpoch 2: 9%| loss=8\r   "
                        "\rEpoch 2 loss=2\n"),
              ElementsAre(3, 2));
}

TEST(Source, ABarThatALineOfTextInterruptsCorrectsItself) {
  Reader reader({"loss"});
  reader.add(Stream::out,
             "\r1/2 loss: 9\r2/2 loss: 4\nsaving\n\r2/2 loss: 3\n\r1/2 loss: 9\r2/2 loss: 2\n");
  const std::vector<Row> rows = reader.take_rows();
  ASSERT_THAT(rows, SizeIs(3));
  EXPECT_TRUE(rows[1].amends);
  EXPECT_FALSE(rows[2].amends);
}

TEST(Source, ABarsEpochIsOverAsSoonAsTheNextShowsAndHasTheTimeOfItsLastState) {
  Reader reader({"loss"});
  reader.add(Stream::err, "\rEpoch 1: loss=3", 1);
  reader.add(Stream::err, "\rEpoch 1: loss=2", 2);
  reader.add(Stream::err, "\rEpoch 1", 3);
  EXPECT_FALSE(reader.has_rows());
  reader.add(Stream::err, "0: loss=1", 3);
  const std::vector<Row> rows = reader.take_rows();
  ASSERT_THAT(rows, SizeIs(1));
  EXPECT_EQ(rows[0].time_s, 2);
}

}  // namespace
}  // namespace tuned::program
