"""Answers a key of Stable-Baselines3, or of its zoo, with rollcast's."""

_RATIO = "algo.updates_per_step, which is gradient_steps / (train_freq × n_envs)"
_NETWORKS = "algo.hidden for net_arch, and algo.encoder for a features extractor"
_EXPLORATION = "algo.exploration_steps, in steps, over which epsilon falls from 1 to algo.epsilon"
_NOISE = 'algo.noise, "gaussian" or "ou", and algo.noise_scale'

OURS = {
    "total_timesteps": "steps",
    "n_timesteps": "steps",
    "learning_rate": "algo.policy_lr and algo.critic_lr; DQN has only the second",
    "lr": "algo.policy_lr and algo.critic_lr; DQN has only the second",
    "buffer_size": "replay.capacity",
    "learning_starts": "algo.warmup_steps",
    "train_freq": _RATIO,
    "gradient_steps": _RATIO,
    "n_steps": (
        "algo.rollout_steps for PPO, which counts the steps of all environments together; "
        "or algo.n_step for the n-step returns of the others"
    ),
    "n_epochs": "algo.epochs",
    "n_envs": "actors.envs, for each of actors.count",
    "ent_coef": (
        "algo.entropy_bonus for PPO; or algo.temperature for SAC, which is fixed if "
        "algo.tune_temperature = false"
    ),
    "clip_range": "algo.clip",
    "net_arch": "algo.hidden",
    "policy_kwargs": _NETWORKS,
    "features_extractor_class": "algo.encoder",
    "policy_delay": "algo.policy_interval",
    "target_update_interval": "algo.target_interval, with algo.tau = 1 for a hard copy",
    "target_policy_noise": "algo.target_noise",
    "action_noise": _NOISE,
    "noise_type": _NOISE,
    "noise_std": _NOISE,
    "exploration_fraction": _EXPLORATION,
    "exploration_initial_eps": _EXPLORATION,
    "exploration_final_eps": "algo.epsilon",
    "normalize": "algo.normalize_observations and algo.reward_scale, which are on by default",
    "n_stack": "env.frame_stack",
    "env_kwargs": "env.kwargs",
    "eval_freq": "eval.interval",
    "n_eval_episodes": "eval.episodes",
    "reward_threshold": "stop.mean_return",
    "max_no_improvement_evals": "stop.patience",
    "tensorboard_log": "logs.tensorboard = true, which writes in the run directory",
}

NOT_NEEDED = {
    "policy": "the networks follow from the observation space",
    "vf_coef": "the critic has its own network and optimiser, with algo.critic_lr",
    "clip_range_vf": "PPO's values are not clipped",
    "normalize_advantage": "PPO's advantages are always standardised",
    "target_kl": "PPO always makes algo.epochs passes",
    "use_sde": "FlashSAC holds its noise instead, for algo.noise_hold steps",
    "sde_sample_freq": "FlashSAC holds its noise instead, for algo.noise_hold steps",
    "optimize_memory_usage": "replay stores each observation once",
}


def advice_for(key: str) -> str:
    """Empty unless the key's last name is one of theirs."""
    name = key.rpartition(".")[2].lower()
    if name in OURS:
        return f"For Stable-Baselines3's {name}, set {OURS[name]}."
    if name in NOT_NEEDED:
        return f"Leave out Stable-Baselines3's {name}: {NOT_NEEDED[name]}."
    return ""
