"""Examples that come with the package."""

import os
from importlib import resources
from pathlib import Path

from etmiss.errors import InputError


def write_example(name: str, folder: str | os.PathLike[str]) -> Path:
    """Write an example's config and samples to a folder, and return the config's path.

    A file that is already there and differs is never overwritten.
    """
    examples = {each.name: each for each in (resources.files(__package__) / "examples").iterdir()}
    if name not in examples:
        raise InputError(f"there is no example {name!r}; choose from {', '.join(examples)}")
    files = {Path(folder, file.name): file.read_bytes() for file in examples[name].iterdir()}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists and differs from the example's: choose another folder")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
    return Path(folder, f"{name}.toml")
