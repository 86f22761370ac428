"""The peers' own environments, built once: CmdStan by micromamba, and insurance-spatial on Python 3.11 by uv."""

import shutil
import subprocess
import sys
from pathlib import Path

PROGRAM = Path(__file__).with_name("bym2.stan")
_FASTEST = "STANCFLAGS=--O1", "STAN_CPP_OPTIMS=true", "STAN_NO_RANGE_CHECKS=true"
# These come last on the command line, where conda-forge would put -O2.
_COMPILER = "CPPFLAGS=-DNDEBUG -O3 -march=native"


def cmdstan(folder: Path) -> Path:
    """The compiled model."""
    prefix, source = folder / "cmdstan", folder / PROGRAM.name
    if not prefix.exists():
        _run("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", "cmdstan=2.39")
    if not source.exists() or source.read_text() != PROGRAM.read_text():
        source.with_suffix("").unlink(missing_ok=True)
        shutil.copyfile(PROGRAM, source)
    if not source.with_suffix("").exists():
        make = "make", "-C", prefix / "bin/cmdstan", source.with_suffix(""), *_FASTEST
        _run("micromamba", "run", "-p", prefix, "env", _COMPILER, *make)
    return source.with_suffix("")


def insurance_spatial(folder: Path, python: str) -> Path:
    """The interpreter that has it."""
    prefix, uv = folder / "insurance-spatial", (sys.executable, "-m", "uv")
    if not any(prefix.glob("lib/*/site-packages/insurance_spatial")):
        _run(*uv, "venv", "--allow-existing", "--python", python, prefix)
        packages = "insurance-spatial==0.2.4", "pymc", "nutpie", "arviz<1"
        _run(*uv, "pip", "install", "--compile-bytecode", "--python", prefix / "bin/python", *packages)
    return prefix / "bin/python"


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)
