"""The command line. Each command imports what it needs, which keeps ``--help`` quick."""

import importlib
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from etmiss.errors import EtmissError, MissingDependencyError

# Commands that live beside the code that they drive, as (module, attribute).
_MOUNTED = {
    "madgraph": ("etmiss.mem.madgraph.command", "command"),
    "simulate": ("etmiss.simulate.command", "simulate"),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *_MOUNTED]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MOUNTED:
            return super().get_command(ctx, cmd_name)
        module, attribute = _MOUNTED[cmd_name]
        command: click.Command = getattr(importlib.import_module(module), attribute)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        # A pipe on Windows, or an old locale, has no Greek letters.
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone
        except (EtmissError, OSError) as error:
            raise click.ClickException(str(error)) from error


def _show_warning(message: Warning | str, *_where: Any, **_more: Any) -> None:
    click.echo(f"Warning: {message}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="etmiss")
def main() -> None:
    """Search collider data for processes with invisible particles."""


@main.command()
@click.argument("config", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Folder for the results.  [default: results/NAME, after the config's name]",
)
@click.option("--workers", type=click.IntRange(min=1), help="Cores to use.  [default: all]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
@click.option("--chunk-size", type=click.IntRange(min=1), help="Input events in each task.")
@click.option("--quiet", is_flag=True, help="Print the summary only.")
def run(
    config: Path,
    out: Path | None,
    workers: int | None,
    scheduler: str | None,
    chunk_size: int | None,
    quiet: bool,
) -> None:
    """Run the analysis in a TOML file.

    A run that was interrupted goes on from its finished chunks.
    """
    from etmiss import analysis

    settings = analysis.load(config)
    out = out or Path("results") / config.stem
    with ExitStack() as stack:
        executor = stack.enter_context(_dask_executor(scheduler)) if scheduler else None
        results = analysis.run(
            settings,
            out,
            workers=workers,
            executor=executor,
            chunk_size=chunk_size,
            progress=not quiet,
        )
    click.echo(f"{results}\n\nReport: {out / 'report.html'}")


@contextmanager
def _dask_executor(address: str) -> Iterator[Any]:
    try:
        distributed = importlib.import_module("distributed")
    except ImportError as error:
        raise MissingDependencyError("--scheduler needs Dask: install etmiss[dask]") from error
    try:
        client = distributed.Client(address, set_as_default=False)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--scheduler") from error
    try:
        with client:
            yield client.get_executor(pure=False)
    except distributed.KilledWorker as error:
        raise EtmissError(
            "one task killed several Dask workers: give them more memory, or lower --chunk-size"
        ) from error


@main.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--schema", help="The format, if it is not to be detected.")
@click.option("--tree", help="The tree that holds the events.")
@click.option("--met", help="The missing momentum to use, such as PuppiMET.")
@click.option("--units", type=click.Choice(["GeV", "MeV"]), help="The units of the momenta.")
def inspect(files: tuple[str, ...], **options: Any) -> None:
    """Say what etmiss detects in event files."""
    from etmiss import io

    click.echo("\n\n".join(str(io.inspect(file, **options)) for file in io.expand(files)))


@main.command()
@click.argument("name", type=click.Choice(["hww"]))
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def example(name: str, folder: Path) -> None:
    """Write a config and its samples to a folder, ready to run."""
    from etmiss import analysis

    config = analysis.write_example(name, folder)
    click.echo(f"Now run: etmiss run {shlex.quote(str(config))}")
