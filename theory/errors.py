"""The errors that users see."""


class PsiboundError(ValueError):
    """Bad input. The message names the cause and the mend."""


class Undecided(PsiboundError):
    """The question is well posed, but neither a proof nor a refutation is within reach."""
