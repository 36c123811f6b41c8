"""Sends a run's settings, evaluations and learning curve to MLflow."""

import mlflow

import rollcast

SETTINGS = {"eval.interval": 1_000, "eval.episodes": 5}


def track(evaluation: rollcast.Evaluation) -> None:
    mlflow.log_metric("return", evaluation.mean_return, step=evaluation.steps)


with mlflow.start_run() as run:
    mlflow.log_params(SETTINGS)
    run_dir = rollcast.train(
        env="CartPole-v1",
        algo="ppo",
        steps=4_000,
        overrides=SETTINGS,
        in_process=True,
        callback=track,
    )
    mlflow.log_artifact(str(run_dir / "learning_curve.png"))

history = mlflow.MlflowClient().get_metric_history(run.info.run_id, "return")
print("Tracked return:", history[-1].value)
