"""The layers of the package, as docs/development.md lists them."""

import ast
import inspect
import re
import subprocess
import sys
import tomllib

import pytest

import keras_w3
from tests.support.paths import ROOT

PACKAGE = ROOT / "keras_w3"
# Each row of the manual's table names its modules, and ends with the framework that they may use.
ROWS = re.findall(
    r"^\| (`[\w/.]+(?:/|\.py)`.*?) \|.*\|(.*)\|$",
    (ROOT / "docs" / "development.md").read_text("utf-8").partition("## Layout")[2],
    re.MULTILINE,
)
LAYERS = {
    name.removesuffix(".py").strip("/").replace("/", "."): needs.strip()
    for names, needs in ROWS
    for name in re.findall(r"`(.*?)`", names)
}
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path
    for path in PACKAGE.rglob("*.py")
    if not path.name.startswith("__")
}


def layer_of(module):
    return max((name for name in LAYERS if f"{module}.".startswith(f"{name}.")), key=len)


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.mark.parametrize("module", MODULES)
def test_a_module_imports_only_from_its_own_layer_and_those_above(module):
    order, own = list(LAYERS), layer_of(module)
    forbidden = {"tools", "tests"} | ({"click"} if own != "cli" else set())
    forbidden |= {
        "neither": {"tensorflow", "keras"},
        "Keras": {"tensorflow"},
        "TensorFlow": {"keras"},
    }.get(LAYERS[own], set())
    for imported in imports_of(MODULES[module]):
        package, _, inner = imported.partition(".")
        assert package not in forbidden
        if package == "keras_w3" and inner:
            assert order.index(layer_of(inner)) <= order.index(own), imported


def test_only_the_command_line_names_its_options():
    for module, path in MODULES.items():
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        texts = [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
        named = [text for text in texts if re.search(r"(^|\s)(--[a-z]|-[om]\b)", text)]
        assert layer_of(module) == "cli" or not named, module


def test_all_that_the_shipped_models_tools_import_is_held_to_python_3_12():
    ruff = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["ruff"]
    held = {path for pattern in ruff["per-file-target-version"] for path in ROOT.glob(pattern)}
    reached, waiting = set(), set((ROOT / "tools" / "shipped").rglob("*.py"))
    while waiting:
        reached.add(path := waiting.pop())
        for imported in imports_of(path):
            name = imported.replace(".", "/")
            waiting |= {*ROOT.glob(f"{name}.py"), *ROOT.glob(f"{name}/__init__.py")} - reached
    assert PACKAGE / "supervision" / "weights.py" in reached
    assert not reached - held


def test_the_annotations_of_public_functions_can_be_evaluated():
    public = (getattr(keras_w3, name) for name in keras_w3.__all__)
    assert all(inspect.signature(each).parameters for each in filter(inspect.isfunction, public))


def test_every_package_is_installed():
    folders = {path.parent.relative_to(ROOT) for path in PACKAGE.rglob("__init__.py")}
    listed = (ROOT / "setup.cfg").read_text("utf-8").split()
    assert {".".join(folder.parts) for folder in folders} <= set(listed)


def test_the_package_lists_its_functions_without_importing_them():
    script = "import sys, keras_w3; print(*dir(keras_w3)); print('numpy' in sys.modules)"
    names, has_numpy = subprocess.check_output(
        [sys.executable, "-c", script], text=True
    ).splitlines()
    assert {"fit", "load", "segment", "measure", "overlay"} <= set(names.split())
    assert has_numpy == "False"
    stub = ast.parse((PACKAGE / "__init__.pyi").read_text("utf-8"))
    assert sorted(ast.literal_eval(stub.body[-1].value)) == sorted(keras_w3.__all__)
