"""The errors that etmiss raises. Each message names the cause and the remedy."""


class EtmissError(Exception):
    """Base of every error that etmiss raises on purpose."""


class InputError(EtmissError, ValueError):
    """An argument or array that can't be used as it is."""


class LimitError(InputError):
    """A request beyond a documented size limit."""


class ReadError(EtmissError):
    """A file, tree or branch that is missing, damaged or ambiguous."""


class ConfigError(EtmissError):
    """A configuration file with a wrong, missing or unknown key."""


class PlanError(EtmissError):
    """A process for which no change of variables exists."""


class AmplitudeError(EtmissError):
    """An amplitude that can't be built, raises, or returns something other than |M|²."""


class FitError(EtmissError):
    """A statistical fit or scan that has no valid result."""


class MissingDependencyError(EtmissError, ImportError):
    """An optional package or program that is needed but not installed."""


class EtmissWarning(UserWarning):
    """A result that is valid but needs the user's attention."""
