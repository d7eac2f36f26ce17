"""Each shipped template, rendered and put through the real tools. See docs/templates.md."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import uv

from metaorch.agents import templates
from metaorch.core.checks import CheckJob
from tests.host.conftest import repo  # noqa: F401

pytestmark = [pytest.mark.trial, pytest.mark.timeout(900)]
ROOT = Path(__file__).parents[2]
DESCRIPTION = 'description=A "shop" 🛒 of 商品'
FIELDS = "fields=order:int,price:float,sold:bool,name:str"


@pytest.fixture(name="place")
def place_fixture(request):
    return request.getfixturevalue("repo")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def rendered(place, name, *parameters):
    return templates.render(templates.load(place.root)[name], parameters)


@pytest.mark.parametrize(
    ("name", "parameters", "passed"),
    [
        ("python-package", ["name=my-shop"], 1),
        ("fastapi-crud", ["name=shop"], 6),
        ("fastapi-crud", ["name=my-shop", "resource=order_entry", "plural=order_entries", FIELDS, "folder=api"], 6),
        pytest.param("typescript-package", ["name=@my/shop"], 1, marks=needs("npm")),
    ],
)
def test_a_project_passes_the_detected_checks_and_can_be_packed(place, name, parameters, passed):
    commit, checker = place.commit(rendered(place, name, DESCRIPTION, *parameters)), place.checker()
    verdict = asyncio.run(checker.run(CheckJob(commit, checker.parts(commit), 600)))
    assert re.fullmatch(f"{passed} passed(, the build passed)?", verdict.summary), verdict
    folder = place.root / ("api" if "folder=api" in parameters else ".")
    if name == "typescript-package":
        assert "dist/index.d.ts" in place.sh("npm install && npm pack --dry-run --json")
    else:
        subprocess.run([uv.find_uv_bin(), "build", "-q"], cwd=folder, check=True)
        [wheel] = folder.glob("dist/*.whl")
        assert any(path.endswith("shop/__init__.py") for path in zipfile.ZipFile(wheel).namelist())


@needs("actionlint")
@pytest.mark.parametrize("parameters", [["runtime=python"], ["runtime=node", "folder=web", "test=echo 'a: b' # c"]])
def test_the_workflow_passes_actionlint(place, parameters):
    place.commit(rendered(place, "ci-workflow", *parameters))
    assert place.sh("actionlint") == ""


@pytest.mark.parametrize(
    ("runtime", "project", "command"),
    [
        ("python", "python-package", "python -I -c 'import shop; print(shop.__version__)'"),
        pytest.param(
            "node",
            "typescript-package",
            """node -e 'import("shop").then(shop => console.log(shop.version))'""",
            marks=needs("npm"),
        ),
    ],
)
def test_the_dockerfiles_install_line_and_command_work_outside_a_container(place, tmp_path, runtime, project, command):
    files = rendered(place, "dockerfile", f"runtime={runtime}", f"command={command}")
    place.commit(files | rendered(place, project, "name=shop"))
    last = dict(line.split(" ", 1) for line in files["Dockerfile"].splitlines() if line)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    env = os.environ | {"PATH": f"{tmp_path}/venv/bin:{os.environ['PATH']}"}
    subprocess.run(last["RUN"], shell=True, cwd=place.root, env=env, check=True)
    assert subprocess.check_output(json.loads(last["CMD"]), cwd=place.root, env=env) == b"0.1.0\n"


def test_the_wheel_has_every_template_file(tmp_path):
    subprocess.run([uv.find_uv_bin(), "build", "-q", "--wheel", "-o", tmp_path], cwd=ROOT, check=True)
    [wheel] = tmp_path.glob("*.whl")
    files = {f"metaorch/{path.relative_to(ROOT)}" for path in (ROOT / "templates").rglob("*") if path.is_file()}
    assert "metaorch/templates/dockerfile/.dockerignore.jinja" in files
    assert files <= set(zipfile.ZipFile(wheel).namelist())
