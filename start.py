"""Install the locked dependencies into .venv, then run the demo or the tests. It needs nothing but Python.

python3 start.py demo [DIR]
python3 start.py test [PYTEST OPTIONS]
python3 start.py install
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
SCRIPTS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
COMMANDS = {
    "demo": ["lendfolio", "demo"],
    "test": ["pytest", "-n", "2", "--dist", "worksteal"],
    "install": ["lendfolio", "--version"],
}


def install() -> None:
    lock, stamp = ROOT / "requirements.lock", ENVIRONMENT / "installed"
    wanted = hashlib.sha256(bytes(ROOT) + lock.read_bytes() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}. This takes a few minutes, once.", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip = [SCRIPTS / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--no-deps", "--requirement", lock], check=True)
    # The lock leaves out torch's GPU libraries, which differ by machine. This adds those that its build needs.
    subprocess.run([*pip, "--constraint", lock, "--editable", ROOT], check=True)
    stamp.write_text(wanted)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036  (this is the one file that an older Python may run)
        sys.exit("Lendfolio needs Python 3.11 or later.")
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(__doc__)
    try:
        install()
    except subprocess.CalledProcessError:
        sys.exit("The installation failed; the cause is above. Mend it and run this again.")
    program, *arguments = COMMANDS[sys.argv[1]]
    os.environ["PATH"] = f"{SCRIPTS}{os.pathsep}{os.environ.get('PATH', '')}"
    folder = ROOT if sys.argv[1] == "test" else None
    sys.exit(subprocess.run([SCRIPTS / program, *arguments, *sys.argv[2:]], cwd=folder, check=False).returncode)


if __name__ == "__main__":
    main()
