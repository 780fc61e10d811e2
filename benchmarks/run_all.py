"""Run every speed benchmark, one after another. The machine should be otherwise idle.

python benchmarks/run_all.py [NAME ...]
"""

import platform
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import loky

NAMES = "mem_speed", "madweight", "lsl_score", "limits", "reading", "interfaces", "scale"
LIBRARIES = "etmiss", "numba", "iminuit", "uproot", "awkward", "pyhf", "scipy"


def main():
    print(f"{loky.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in LIBRARIES))
    failed = []
    for name in sys.argv[1:] or NAMES:
        print(f"\n## {name}\n", flush=True)
        if name == "madweight" and not shutil.which("mg5_aMC"):
            print("Skipped: MadGraph is not on PATH. See .ci/install-madgraph.")
            continue
        script = Path(__file__).with_name(f"{name}.py")
        if subprocess.run([sys.executable, script], check=False).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
