"""The errors that a user can put right. Commands print them without a traceback."""


class IdntError(Exception):
    """Base of every error whose message is written for the user.

    Example:
        >>> try:
        ...     idnt.fit(crowd, seed=-1)
        ... except idnt.IdntError as error:
        ...     print(error)
        The seed is a whole number from 0 up, not -1.
    """


class InputError(IdntError, ValueError):
    """A file, an argument or a folder cannot be used as given.

    Example:
        >>> idnt.Settings(epochs=0)
        Traceback (most recent call last):
        idnt_jax.errors.InputError: epochs is a whole number from 1 up, not 0.
    """


class DivergenceError(IdntError, FloatingPointError):
    """A training loss stopped being finite.

    Example:
        >>> reckless = idnt.Settings(optimizer={"kind": "sgd", "learning_rate": 1e30})
        >>> idnt.fit(crowd, x, method="mv", settings=reckless)
        Traceback (most recent call last):
        idnt_jax.errors.DivergenceError: The loss diverged in epoch ...
    """
