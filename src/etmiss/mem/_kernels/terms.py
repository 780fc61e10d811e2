"""The compiled channels of a process, as kernels see them."""

from typing import Any, NamedTuple

from etmiss._jit import helper


class Programs(NamedTuple):
    addresses: Any
    memory: Any
    """A row for each channel. It is written to, so each caller has its own copy."""


@helper
def load(programs: Programs, event: Any, term: int) -> tuple[int, Any]:
    """The address and memory for a term: assignment × number of channels + channel."""
    assignment, channel = divmod(term, len(programs.addresses))
    for index in range(event.shape[1]):
        programs.memory[channel, index] = event[assignment, index]
    return programs.addresses[channel], programs.memory[channel]
