"""The errors that the library raises on purpose. Each message is one line: fact, then remedy."""


class SillnetError(Exception):
    """Something failed that is not the user's input: exit code 1."""

    exit_code = 1


class InputError(SillnetError, ValueError):
    """A mistake in the arguments, files or set-up: exit code 2."""

    exit_code = 2


class BackendUnavailableError(InputError):
    """This machine cannot run the backend."""


class NotInstalledError(BackendUnavailableError):
    """The backend's packages are absent, which is ordinary on a machine with no GPU."""


class CardError(InputError):
    """The gray card cannot be found, or its measurement cannot be trusted."""


class EngineError(SillnetError):
    """The GPU could not build, load or run an engine."""


class DisagreementError(SillnetError):
    """An exported graph or engine does not answer as the trained model does."""


class LookAlikeError(InputError):
    """A picture was refused as another class's. `force` would take it."""
