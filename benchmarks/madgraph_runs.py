"""Running MadGraph's own programs, for madweight.py and madgraph_cross_sections.py."""

import hashlib
import os
import shutil
import subprocess

from etmiss._jit import cache_folder

SCALE = 91.188  # of the PDFs and of αs
ALPHA_S = 0.130  # at that scale. MadGraph takes it from its default PDFs.


def cached_folder(make, *arguments):
    """The folder that ``make(folder, *arguments)`` fills. It runs once for these arguments."""
    key = hashlib.sha256(repr(arguments).encode()).hexdigest()[:16]
    folder = cache_folder() / "peers" / f"{make.__name__.strip('_')}-{key}"
    if not (folder / "finished").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder, *arguments)
        (folder / "finished").touch()
    return folder


def madgraph(folder, *commands):
    if not shutil.which("mg5_aMC"):
        raise SystemExit('MadGraph is needed: export PATH="$(.ci/install-madgraph):$PATH"')
    (folder / "commands.txt").write_text("\n".join(commands) + "\n")
    with (folder / "log.txt").open("a") as log:
        subprocess.run(
            ["mg5_aMC", "commands.txt"],
            cwd=folder,
            # As shipped, MadWeight is compiled without optimisation.
            env=os.environ | {"FFLAGS": "-O2 -w -fPIC"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            check=True,
        )
