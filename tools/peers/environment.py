"""A peer's own virtual environment."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path


def install(environment: Path, requirements: Sequence[str]) -> Path:
    """Create the environment if need be, install `requirements` there, and return its Python."""
    python = environment.absolute() / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not environment.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
    return python
