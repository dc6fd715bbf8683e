#!/usr/bin/env bash
# Runs the readers' tests on the newest Python that the installed TensorFlow supports, which gets
# newer libraries than the oldest does. TensorFlow is left out, and the tests that need it skip.
set -euo pipefail
cd "$(dirname "$0")/.."

version="$(python - <<'PYTHON'
import re
from importlib.metadata import metadata

classifiers = "\n".join(metadata("tensorflow").get_all("Classifier"))
print("3." + max(re.findall(r"Python :: 3\.(\d+)", classifiers), key=int))
PYTHON
)"
newest="$PWD/.cache/python-$version"
if [ ! -x "$newest/bin/pip" ]; then
    micromamba create --quiet --yes --prefix "$newest" --channel conda-forge "python=$version" pip
fi
install() {
    "$newest/bin/python" -m pip install --quiet --no-compile --only-binary :all: \
        --upgrade --upgrade-strategy eager "$@"
}
install click filelock hypothesis imagecodecs lazy_loader liffile nd2 pillow pytest roifile \
    scikit-image tifffile tqdm zarr
# Its wheels come months after a new Python.
install pylibCZIrw || echo "pylibCZIrw has no wheel for Python $version, so the CZI tests skip."
"$newest/bin/python" -m pytest tests/io/images tests/io/test_files.py tests/io/test_stacks.py
