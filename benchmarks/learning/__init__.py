"""How well rollcast learns beside Stable-Baselines3: a suite that can be stopped and resumed."""
