"""Running MadGraph, compiling what it writes, and keeping the result."""

import ctypes
import functools
import hashlib
import os
import platform
import re
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import pydantic

from etmiss._jit import cache_folder
from etmiss.errors import AmplitudeError, InputError, MissingDependencyError
from etmiss.mem.madgraph.description import Description

_PLUGIN = Path(__file__).with_name("templates") / "plugin.py.in"
_WRAPPER = _PLUGIN.with_name("library.f.j2")
_SOURCES = "SubProcesses/P*/matrix.f", "Source/DHELAS/*.f", "Source/MODEL/*.f"
# With -flto, gfortran 12 writes outside the common blocks that are private to a thread.
_FLAGS = "-O3 -fcx-limited-range -w -shared -fPIC -fopenmp -ffixed-line-length-none -ISource/MODEL"
# Anything else, such as a semicolon, could end one MadGraph command and start another.
_PROCESS_SYNTAX = re.compile(r"[\w +\-~<>=,()/$|^{}@.]+", re.ASCII)
_NAME_SYNTAX = re.compile(r"\w[\w+\-~.]*", re.ASCII)
_parse_description = pydantic.TypeAdapter(Description).validate_json


@dataclass(frozen=True)
class Library:
    """A compiled process. It holds its own code, so a worker needs no MadGraph or shared disk."""

    description: Description = field(repr=False)
    code: bytes = field(repr=False)

    @property
    def functions(self) -> ctypes.CDLL:
        return _load(self.code)


def library(
    process: str, models: Sequence[Path | str], labels: Mapping[str, str], rebuild: bool
) -> Library:
    """Take the library from the cache, or build it. A model that has changed is built again."""
    request = (process, *map(str, models), *labels.items(), platform.system(), platform.machine())
    key = _digest(repr(request).encode(), _PLUGIN.read_bytes(), _WRAPPER.read_bytes())
    archive = cache_folder() / "madgraph" / f"{key}.zip"
    if not rebuild and (cached := _read(archive)):
        return cached
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        output = _generate(Path(name), process, models, labels)
        text = (output / "description.json").read_bytes()
        description = _parse_description(text)
        _check(process, description)
        code = _compile(output, description)
    _load(code)  # A missing symbol shows only now, and must not be cached.
    # Other jobs may be reading the cache, so the archive appears whole or not at all.
    with tempfile.TemporaryDirectory(dir=archive.parent) as name:
        with zipfile.ZipFile(Path(name, archive.name), "w", zipfile.ZIP_DEFLATED) as file:
            file.writestr("description.json", text)
            file.writestr("library.so", code)
            file.writestr("model.sha256", _model_digest(description) or "")
        Path(name, archive.name).replace(archive)
    return Library(description, code)


def _read(archive: Path) -> Library | None:
    try:
        with zipfile.ZipFile(archive) as file:
            description = _parse_description(file.read("description.json"))
            is_current = _model_digest(description) in (None, file.read("model.sha256").decode())
            return Library(description, file.read("library.so")) if is_current else None
    except (FileNotFoundError, zipfile.BadZipFile):
        return None


def _model_digest(description: Description) -> str | None:
    """None on a machine that has the cache but not the model."""
    folder = Path(description.model_folder)
    files = sorted([*folder.glob("*.py"), *folder.glob("restrict_*.dat")])
    return _digest(*(file.read_bytes() for file in files)) if files else None


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:24]


def _generate(
    folder: Path, process: str, models: Sequence[Path | str], labels: Mapping[str, str]
) -> Path:
    # Grouping would leave out each initial state's mirror image.
    commands = ["set group_subprocesses False"]
    for index, model in enumerate(models):
        name = _plain(Path(model).name, _NAME_SYNTAX)
        if isinstance(model, Path):
            # MadGraph splits a path at its spaces.
            (folder / f"models{index}").symlink_to(model.parent)
            name = f"./models{index}/{name}"
        commands.append(f"{'add' if index else 'import'} model {name}")
    for label, members in labels.items():
        commands.append(f"define {_plain(label, _NAME_SYNTAX)} = {_plain(members)}")
    commands += [f"generate {_plain(process)}", "output etmiss output --prefix=int --noeps=True"]
    (folder / "commands.txt").write_text("\n".join(commands) + "\n")

    plugin = folder / "MG5aMC_PLUGIN" / "etmiss_output"
    plugin.mkdir(parents=True)
    shutil.copyfile(_PLUGIN, plugin / "__init__.py")
    search_path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    log = _run(["mg5_aMC", "commands.txt"], folder, PYTHONPATH=search_path)
    # MadGraph exits with 0 whatever happened.
    if not (folder / "output" / "description.json").exists():
        found = re.search(r"with error:\s*(?:\w+ : )?([^\x1b]*)", log)
        reason = found[1].strip() if found else log[-800:]
        raise AmplitudeError(f"MadGraph could not generate {process!r}: {reason}")
    return folder / "output"


def _plain(text: str, syntax: re.Pattern[str] = _PROCESS_SYNTAX) -> str:
    if not syntax.fullmatch(text):
        raise InputError(f"{text!r} is not a name or a tree-level process in MadGraph's syntax")
    return text


def _check(process: str, description: Description) -> None:
    if any(subprocess.incoming != 2 for subprocess in description.subprocesses):
        raise InputError(f"{process!r} needs two incoming particles, as in 'p p > ...'")
    if len({len(row) for row in description.flavours}) > 1:
        raise InputError(f"the final states of {process!r} differ in their number of particles")


def _compile(output: Path, description: Description) -> bytes:
    template = jinja2.Template(_WRAPPER.read_text(), undefined=jinja2.StrictUndefined)
    wrapper = template.render(
        parameters=list(description.parameters),
        particles=description.particles.values(),
        subprocesses=description.subprocesses,
        spectrum=description.spectrum,
        legs=len(description.flavours[0]),
    )
    (output / "library.f").write_text(wrapper + "\n")
    # The model's files include these, for running couplings, which are not used here.
    for name in ("run.inc", "cuts.inc", "maxparticles.inc"):
        (output / "Source" / name).touch()
    (output / "Source/MODEL/testprog.f").unlink()
    for name in ("input.inc", "coupl.inc"):
        _give_each_thread_a_copy(output / "Source/MODEL" / name)
    sources = [str(file) for pattern in _SOURCES for file in sorted(output.glob(pattern))]
    log = _run(["gfortran", *_FLAGS.split(), "library.f", *sources, "-o", "library.so"], output)
    if not (output / "library.so").exists():
        raise AmplitudeError(f"gfortran could not compile MadGraph's output:\n{log[-800:]}")
    return (output / "library.so").read_bytes()


def _give_each_thread_a_copy(declarations: Path) -> None:
    """MadGraph keeps parameters in common blocks, and threads may use different values."""
    text = declarations.read_text()
    blocks = re.findall(r"^ +COMMON */(\w+)/", text, re.IGNORECASE | re.MULTILINE)
    directives = [f"!$omp threadprivate(/{block}/)" for block in dict.fromkeys(blocks)]
    declarations.write_text("\n".join([text, *directives, ""]))


def _run(command: list[str], folder: Path, **environment: str) -> str:
    if not (program := shutil.which(command[0])):
        raise MissingDependencyError(
            f"{command[0]} is not on PATH; a MadGraph process is built with mg5_aMC and gfortran"
        )
    return subprocess.run(
        [Path(program).absolute(), *command[1:]],
        cwd=folder,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    ).stdout


@functools.cache
def _load(code: bytes) -> ctypes.CDLL:
    # Not the system's temporary folder, from which clusters often forbid running code
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=cache_folder(), suffix=f"{_digest(code)}.so") as file:
        file.write(code)
        file.flush()
        try:
            return ctypes.CDLL(file.name)
        except OSError as error:
            raise AmplitudeError(
                f"can't load the MadGraph library ({error}); it needs gfortran's run-time "
                "libraries, on the kind of machine that built it"
            ) from None
