"""Ids as numbers that look random. Audits and saved records depend on these staying the same."""

import numpy as np
import pandas as pd


def keys_of(ids: np.ndarray, seed: int = 0) -> np.ndarray:
    """The SipHash of each id's text, uint64 [n], so that 7 and "7" get the same key."""
    texts = np.array([str(name) for name in ids.tolist()], object)
    return pd.util.hash_array(texts, hash_key=f"{seed % 2**64:016x}", categorize=False)  # type: ignore[no-any-return]
