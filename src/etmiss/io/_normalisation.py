"""The sum of weights and the cross section of a sample of several files."""

import math
from collections.abc import Sequence
from dataclasses import replace

from etmiss.errors import InputError, ReadError
from etmiss.io._describe import FileInfo
from etmiss.io._reading import chunks
from etmiss.selection import exact_sum

# Separate generator runs of one process estimate its cross section to much better than this.
_SAME_PROCESS = 0.1


def sum_of_weights(files: Sequence[FileInfo], given: float | str | None = None) -> float:
    """The sum of generator weights before any skim, which σ·L is divided by.

    Sums stored for each file are added up, and a total that every file repeats is taken once.

    Parameters
    ----------
    files
        All files of one sample, from `inspect_all`. Those with no events count too.
    given
        A number to use instead, or ``"events"`` to add up the weights of files that were never
        skimmed.
    """
    if given is None:
        total = _stored_sum(files)
    elif given == "events":
        total = _sum_over_events(files)
    elif isinstance(given, str):
        raise InputError(f"sum_of_weights must be a number or 'events'; got {given!r}")
    else:
        total = float(given)
    if not 0 < total < math.inf:
        raise ReadError(f"{files[0].path}: the sum of weights must be positive, but is {total}")
    return total


def _stored_sum(files: Sequence[FileInfo]) -> float:
    is_total = files[0].sum_is_total
    if is_total:  # a file without events has nowhere to repeat it
        files = [file for file in files if file.entries] or files
    sums = []
    for file in files:
        if file.sum_of_weights is None:
            raise ReadError(
                f"{file.path}: it has no single stored sum of weights; set sum_of_weights to the "
                "sample's sum before any skim, or to 'events' if no event was ever removed"
            )
        sums.append(file.sum_of_weights)
    if not is_total:
        return math.fsum(sums)
    for file in files:
        if (file.sum_of_weights, file.cross_section) != (sums[0], files[0].cross_section):
            raise ReadError(_different_samples(files[0], file))
    return sums[0]


def _sum_over_events(files: Sequence[FileInfo]) -> float:
    def generator_weights(file: FileInfo) -> FileInfo:
        columns = {"weight": file.layout.generator_weight}
        return replace(file, layout=replace(file.layout, columns=columns))

    parts = chunks([generator_weights(file) for file in files])
    return float(sum(exact_sum(part.read(["weight"]).weight) for part in parts))


def cross_section(files: Sequence[FileInfo]) -> float | None:
    """The sample's cross section in pb, or None unless its files store it.

    The estimates of separate generator runs are averaged by their numbers of events.
    """
    files = [file for file in files if file.entries] or files
    sigmas = [file.cross_section for file in files if file.cross_section is not None]
    if len(sigmas) < len(files):
        return None
    for file, sigma in zip(files, sigmas, strict=True):
        if not math.isclose(sigma, sigmas[0], rel_tol=0 if file.sum_is_total else _SAME_PROCESS):
            raise ReadError(_different_samples(files[0], file))
    if len(set(sigmas)) == 1:
        return sigmas[0]
    counts = [file.entries or 1 for file in files]
    return math.fsum(n * sigma for n, sigma in zip(counts, sigmas, strict=True)) / sum(counts)


def _different_samples(a: FileInfo, b: FileInfo) -> str:
    return (
        f"{a.path} and {b.path} have different cross sections or total weights, so they are "
        "different samples; list each as its own"
    )
