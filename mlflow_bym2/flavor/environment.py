"""The requirements of a saved model, and the wheel of scoring code that they name.

The project is on no index, so each model carries the light layers as a wheel, made from the running source. The wheel
has its own name and folder: installing it beside mlflow-bym2 replaces nothing, and the full package comes first.
"""

import base64
import hashlib
import platform
import zipfile
from importlib.metadata import version
from pathlib import Path

import yaml

from mlflow_bym2 import __version__

CONDA_ENV = "conda.yaml"
PYTHON_ENV = "python_env.yaml"

_LIBRARIES = ("mlflow", "numpy", "pandas", "polars", "pyarrow", "pydantic")
_SOURCES = (
    "__init__.py",
    "areas.py",
    "errors.py",
    "flavor/*.py",
    "rating/lookup.py",
    "rating/__init__.py",
    "schema/*.py",
)
_DISTRIBUTION = "mlflow_bym2_scoring"


def write_environment(path: Path, extra_requirements: list[str]) -> None:
    wheel = _write_wheel(path / "wheels").relative_to(path).as_posix()
    requirements = [*(f"{library}=={version(library)}" for library in _LIBRARIES), wheel, *extra_requirements]
    python = platform.python_version()
    documents = {
        PYTHON_ENV: {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]},
        CONDA_ENV: {
            "name": "mlflow-env",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": requirements}],
        },
    }
    (path / "requirements.txt").write_text("\n".join(requirements) + "\n", encoding="utf-8")
    for name, document in documents.items():
        (path / name).write_text(yaml.safe_dump(document, sort_keys=False), encoding="utf-8")


def _write_wheel(folder: Path) -> Path:
    package = Path(__file__).parents[1]
    sources = sorted(file for pattern in _SOURCES for file in package.glob(pattern))
    files = {f"{_DISTRIBUTION}/{file.relative_to(package.parent).as_posix()}": file.read_bytes() for file in sources}
    # MLflow reuses an environment whose requirements read the same, so the version says which code this is.
    release = f"{__version__}+g{hashlib.sha256(b''.join(files.values())).hexdigest()[:12]}"
    info = f"{_DISTRIBUTION}-{release}.dist-info"
    files[f"{_DISTRIBUTION}.pth"] = f"{_DISTRIBUTION}\n".encode()
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {_DISTRIBUTION}\nVersion: {release}\n".encode()
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nGenerator: mlflow-bym2\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    listing = [f"{name},sha256={_record_hash(content)},{len(content)}\n" for name, content in files.items()]
    files[f"{info}/RECORD"] = "".join([*listing, f"{info}/RECORD,,\n"]).encode()
    folder.mkdir()
    wheel = folder / f"{_DISTRIBUTION}-{release}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel


def _record_hash(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
