#!/usr/bin/env bash
# Builds the wheel from the source distribution, installs it alone, and segments outside the checkout.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT

python -m build --outdir "$work" "$root" >"$work/build.log" 2>&1 || { cat "$work/build.log"; exit 1; }
cd "$work"
python -m venv clean
clean/bin/pip install --quiet --no-compile ./*.whl
cp -r "$root/examples/nuclei" .
clean/bin/keras-w3 segment nuclei/images -o results
clean/bin/python - <<'PYTHON'
from pathlib import Path

import keras_w3

assert Path(keras_w3.__file__).with_name("py.typed").exists()
assert keras_w3.evaluate("results", "nuclei/masks")["ap50"] > 0.8
PYTHON
