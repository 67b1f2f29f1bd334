from tests.posteriors import *  # noqa: F403
