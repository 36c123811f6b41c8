"""Running means and variances of observations, for networks to normalise by."""

import numpy as np

from rollcast.shared.bundle import Moments
from rollcast.shared.records import Array


def including(moments: Moments | None, values: Array) -> Moments:
    """The moments with a batch of values added, by the pairwise formula of Chan and others."""
    flat = values.reshape(len(values), -1).astype(np.float64)
    mean, variance = flat.mean(axis=0), flat.var(axis=0)
    if moments is None:
        return Moments(count=len(flat), mean=mean, variance=variance)
    count = moments.count + len(flat)
    share = len(flat) / count
    shift = mean - moments.mean
    return Moments(
        count=count,
        mean=moments.mean + share * shift,
        variance=(1 - share) * (moments.variance + share * shift**2) + share * variance,
    )
