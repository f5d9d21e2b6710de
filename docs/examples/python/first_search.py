from tuned_cluster import tune
from tuned_cluster.tune.schedulers import ASHAScheduler


def train(config: dict[str, float]) -> None:
    weight = 0.0
    for _ in range(20):
        weight += config["rate"] * (3 - weight)
        tune.report({"loss": (3 - weight) ** 2})


results = tune.Tuner(
    train,
    param_space={"rate": tune.loguniform(1e-3, 1)},
    tune_config=tune.TuneConfig(
        metric="loss", mode="min", num_samples=20, scheduler=ASHAScheduler(max_t=20)
    ),
    run_config=tune.RunConfig(name="first", storage_path="results"),
).fit()
print(results.get_best_result().config)
