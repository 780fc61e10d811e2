"""The command ``etmiss madgraph``."""

import textwrap

import click

from etmiss.mem import madgraph


def _assignments(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [text.partition("=") for text in given]
    if not all(value.strip() for _, _, value in pairs):
        raise click.BadParameter("write it as NAME=VALUE")
    return {name.strip(): value.strip() for name, _, value in pairs}


@click.command("madgraph")
@click.argument("definition", metavar="PROCESS")
@click.option(
    "--model",
    multiple=True,
    default=["sm"],
    show_default=True,
    help="A model's name or UFO folder. Repeat it to add models to the first.",
)
@click.option(
    "--define",
    multiple=True,
    callback=_assignments,
    metavar="LABEL=PARTICLES",
    help="A label for several particles, such as 'q=u d u~ d~'.",
)
@click.option("--param-card", type=click.Path(), help="An SLHA card with the model's parameters.")
@click.option("--rebuild", is_flag=True, help="Run MadGraph even if the cache has the process.")
def command(
    definition: str,
    model: tuple[str, ...],
    define: dict[str, str],
    param_card: str | None,
    rebuild: bool,
) -> None:
    """Build and cache the amplitude of a MadGraph process.

    PROCESS is what follows 'generate', in quotes: "p p > w+ w-, w+ > mu+ vm, w- > mu- vm~". The
    command prints the particles' names, the plan of integration and the parameters.
    """
    process = madgraph.process(
        definition, model=model, define=define, param_card=param_card, rebuild=rebuild
    )
    values = " ".join(f"{name}={value:g}" for name, value in process.amplitude.parameters.items())
    click.echo(process.explain())
    click.echo(f"Visible: {', '.join(process.visible_names)}")
    click.echo(textwrap.fill(f"Parameters: {values}", width=100, subsequent_indent="  "))
