import subprocess
import sys

import pytest

from tests.support.common import ROOT, branches


@pytest.mark.full
@pytest.mark.timeout(900)
def test_the_demo_runs_from_a_wheel_with_only_the_declared_dependencies(podium, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    install = ["install", "--quiet", "--constraint", ROOT / "requirements/run.txt", f"{ROOT}[claude]"]
    subprocess.run([tmp_path / "venv/bin/pip", *install], check=True)
    (tmp_path / "bin/claude").unlink()

    subprocess.run(
        [tmp_path / "venv/bin/podium", "demo", "--yes", "--folder", "demo"], env=podium.env, cwd=tmp_path, check=True
    )

    assert len(branches(tmp_path / "demo/bills")) == 2
    assert list(tmp_path.glob("venv/lib/*/site-packages/podium/server/pages/ask.html"))
