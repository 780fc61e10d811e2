"""A plan in words."""

from collections.abc import Iterator

from etmiss.mem import _events
from etmiss.mem._engine import Engine
from etmiss.mem.process import Process


def explain(process: Process) -> str:
    lines = [f"{process.name}: assignments of the objects: {len(_events.permutations(process))}"]
    for title, rtol in (("Integral", 0.01), ("Maximum", None)):
        lines += ["", *_describe(title, Engine(process, rtol))]
    return "\n".join(lines)


def _describe(title: str, engine: Engine) -> Iterator[str]:
    yield f"{title}: free variables: {engine.continuous}, channels: {len(engine.channels)}"
    for number, (channel, point) in enumerate(zip(engine.channels, engine.points, strict=True), 1):
        yield f"  Channel {number}, roots: {point.roots}"
        yield from (f"    {coordinate.description}" for coordinate in point.coordinates)
        for node in channel.masses:
            if node.fixed_mass is not None:
                yield f"    m({node.name}) is fixed at {node.fixed_mass:g} GeV"
        for step in channel.steps:
            if step.uses_met:
                yield f"    the MET is solved for {', '.join(body.name for body in step.bodies)}"
