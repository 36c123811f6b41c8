"""CALF: the critic as a Lyapunov function (Osinenko and others, arXiv 2409.09869)."""
