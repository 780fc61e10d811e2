"""``etmiss simulate``. The libraries load inside each command, so that ``--help`` is quick."""

import dataclasses
import tempfile
from pathlib import Path

import click

from etmiss import simulate as simulation
from etmiss.errors import InputError

_FILE = click.Path(dir_okay=False, path_type=Path)
_POSITIVE = click.FloatRange(min=0, min_open=True)
_seed_option = click.option("--seed", type=click.IntRange(min=0), default=1, show_default=True)
_out_option = click.option("--out", type=_FILE, required=True, help="The ROOT file to write.")


@click.group()
def simulate() -> None:
    """Make simulated samples with Pythia 8, and pseudo-data from them."""


@simulate.command("events")
@click.argument("process")
@_out_option
@click.option("--events", type=click.IntRange(min=1), help="[default: 10000, or all of an LHE]")
@_seed_option
@click.option("--sqrt-s", type=_POSITIVE, help="In GeV.  [default: 13000, or 14000 for SLHA]")
@click.option(
    "--detector", type=click.Choice(["lhc", "ideal", "partons"]), default="lhc", show_default=True
)
@click.option(
    "--skim",
    type=click.Choice(["dimuon", "dilepton_two_jets", "susy"]),
    help="[default: keep every event]",
)
@click.option("--set", "settings", multiple=True, help="A Pythia setting, such as '6:m0 = 170'.")
@click.option("--truth/--no-truth", default=True, help="Keep the hard process's particles.")
@click.option("--workers", type=click.IntRange(min=1), help="[default: all cores]")
def make_events(
    process: str,
    out: Path,
    events: int | None,
    seed: int,
    sqrt_s: float | None,
    detector: str,
    skim: str | None,
    settings: tuple[str, ...],
    truth: bool,
    workers: int | None,
) -> None:
    """Generate PROCESS and write it as NanoAOD-style events.

    PROCESS is higgs_ww, ww, ttbar, ttbar_dilepton, w_jets, z_jets, dijets, a .slha file (squark
    and gluino production), or a .lhe or .lhe.gz file.
    """
    chosen = _process(process).with_settings(*settings)
    if sqrt_s is not None:
        if chosen.lhe:
            raise InputError(f"{process} states its own beam energies; leave out --sqrt-s")
        chosen = dataclasses.replace(chosen, sqrt_s=sqrt_s)
    _require_writable(out, inputs=[Path(process)])
    sample = simulation.generate(
        chosen,
        events,
        seed=seed,
        detector=detector,
        skim=getattr(simulation.skims, skim) if skim else None,
        truth=truth,
        workers=workers,
        progress=True,
    )
    sample.write(out)
    click.echo(
        f"{out}: {len(sample.events):,} of {sample.generated:,} events, "
        f"σ = {sample.cross_section:.4g} ± {sample.cross_section_error:.2g} pb before the skim"
    )


@simulate.command("pseudodata")
@click.argument("samples", nargs=-1, required=True, type=_FILE)
@click.option("--luminosity", type=_POSITIVE, required=True, help="In fb⁻¹.")
@_out_option
@_seed_option
def make_pseudodata(samples: tuple[Path, ...], luminosity: float, out: Path, seed: int) -> None:
    """Draw collision-like data from SAMPLES that `etmiss simulate events` made.

    Give those other seeds than the samples that the data will be compared with.
    """
    _require_writable(out, inputs=list(samples))
    pools = [simulation.Sample.read(path) for path in samples]
    drawn = simulation.pseudodata(pools, luminosity, seed)
    origin = {"luminosity": luminosity, "seed": seed, "from": [pool.provenance for pool in pools]}
    simulation.write_events(out, drawn, origin)
    click.echo(f"{out}: {len(drawn):,} events in {luminosity:g} fb⁻¹")


def _process(name: str) -> "simulation.Process":
    if name in simulation.BUILT_IN:
        return simulation.BUILT_IN[name]
    if name.lower().endswith((".lhe", ".lhe.gz")):
        return simulation.from_lhe(name)
    if name.lower().endswith((".slha", ".spc", ".dat")):
        return simulation.from_slha(name)
    known = ", ".join(simulation.BUILT_IN)
    raise InputError(f"no process {name!r}; give a .slha or .lhe file, or one of {known}")


def _require_writable(out: Path, inputs: list[Path]) -> None:
    """Fail now, and not after an hour of generation."""
    if out.resolve() in [path.resolve() for path in inputs]:
        raise InputError(f"{out} is also an input; choose another --out")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.parent).close()
    except OSError as error:
        raise InputError(f"can't write {out}: {error.strerror}") from error
