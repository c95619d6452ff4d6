import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]
PLUGIN = "import importlib.metadata as m; print(m.entry_points(group='mlflow.artifact_repository')['lendfolio'].load())"


def test_the_wheel_runs_the_demo_without_git_and_beside_the_users_own_modules(desk_at, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    home = tmp_path / "an environment"
    venv.create(home, symlinks=True)
    install = ["install", "--quiet", "--no-deps", "--no-index", *tmp_path.glob("*.whl")]
    subprocess.run([sys.executable, "-m", "pip", "--python", home / "bin/python", *install], check=True)
    # The dependencies are borrowed, which saves minutes. A path added this way does not bring the checkout with it.
    packages = Path(sysconfig.get_path("purelib", vars={"base": home}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))

    desk = desk_at(tmp_path / "my folder")
    desk.environment = {"PATH": str(home / "bin"), "HOME": str(tmp_path)}
    (desk.root / "flows").mkdir(parents=True)
    for name in ("tasks.py", "flows/__init__.py"):
        (desk.root / name).write_text("raise SystemExit('not ours')")
    assert str(home) in desk("python", "-P", "-c", "import lendfolio; print(lendfolio.__file__)")
    assert "function repository" in desk("python", "-P", "-c", PLUGIN)

    facts = desk.lendfolio("demo", ".", "--json")
    assert facts["model"]["simulated"]
    assert desk.spent == facts["portfolio"]["summary"]["invested"] == 15_000
    assert "Stage 'train' didn't change" in desk("python", "-P", "-m", "dvc", "repro")
