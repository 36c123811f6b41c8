"""Sends each evaluation to Weights & Biases, and then the learners' losses."""

import csv

import wandb

import rollcast

SETTINGS = {"eval.interval": 1_000, "eval.episodes": 5}

with wandb.init(project="cartpole", config=SETTINGS, dir="runs") as run:
    run.define_metric("*", step_metric="env_steps")

    def track(evaluation: rollcast.Evaluation) -> None:
        run.log({"env_steps": evaluation.steps, "return": evaluation.mean_return})

    run_dir = rollcast.train(
        env="CartPole-v1",
        algo="ppo",
        steps=4_000,
        overrides=SETTINGS,
        in_process=True,
        callback=track,
    )
    with (run_dir / "updates.csv").open() as table:
        for row in csv.DictReader(table):
            names = ("env_steps", "critic_loss", "policy_loss", "entropy")
            run.log({name: float(row[name]) for name in names if row.get(name)})
    print("Tracked return:", run.summary["return"])
