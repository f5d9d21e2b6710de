import optuna

from tuned_cluster.optuna import Sampler


def objective(trial: optuna.Trial) -> float:
    x: float = trial.suggest_float("x", -10, 10)
    return (x - 3) ** 2


study = optuna.create_study(sampler=Sampler(seed=1))
study.optimize(objective, n_trials=30)
print(round(study.best_params["x"], 1))  # 3.0
