"""paramgen as a user gets it: built as a wheel, and installed outside the checkout."""

import os
import shutil
import sys
import sysconfig
import venv
from contextlib import contextmanager

from tests.support.tools import ROOT, run

# A release that differs in its Python alone, which is the harder change for a build to notice.
UPGRADE = {
    "__init__.py": '__version__ += ".1"\n',
    "emit/header.py": (
        "_header = header\nheader = lambda *given: _header(*given) + '#define UPGRADED\\n'\n"
    ),
}

# Each is run as the generator starts. Python ignores SIGXFSZ, and so sees a failed write.
_LIMIT = "resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))"
FAULTS = {
    "full disk": _LIMIT,
    "killed while writing": f"signal.signal(signal.SIGXFSZ, signal.SIG_DFL); {_LIMIT}",
    "killed before its last file": (
        "sys.addaudithook(lambda event, args: event == 'os.rename' and '_data.' in args[1] "
        "and os.kill(os.getpid(), signal.SIGKILL))"
    ),
}
_HOOK = """import os, resource, signal, sys
def start(event, args):
    if event == "import" and args[0] == "paramgen.outputs" and "paramgen.cli" in sys.modules:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        {}
sys.addaudithook(start)
"""
_BORROWED = {"scons": "SCons", "pio": "platformio"}  # commands, each with its module


def copy_sources(folder):
    """The files of the work tree that a release is made from."""
    for name in ("paramgen", "rules"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def build_wheel(tmp_path_factory):
    """Built once per test run: of several workers, the first to finish provides it."""
    shared = tmp_path_factory.getbasetemp()
    dist = (shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared) / "dist"
    if not dist.exists():
        sources = copy_sources(tmp_path_factory.mktemp("sources"))
        run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], sources)
        try:
            (sources / "dist").rename(dist)
        except OSError:
            assert dist.exists()
    return next(dist.glob("*.whl"))


class Installation:
    """A new venv with a paramgen of its own. It borrows the other libraries from this one."""

    def __init__(self, folder, requirement):
        venv.create(folder, symlinks=True)
        self.folder = folder
        self.bin = folder / "bin"
        self.python, self.paramgen = self.bin / "python", self.bin / "paramgen"
        self.site = next(folder.glob("lib/python*/site-packages"))
        self.package = self.site / "paramgen"
        self.env = {"PATH": os.pathsep.join([str(self.bin), os.environ["PATH"]])}
        (self.site / "libraries.pth").write_text(f"{sysconfig.get_path('purelib')}\n")
        offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
        pip = [self.python, "-m", "pip", "install", "--ignore-installed", "--no-compile"]
        run([*pip, *offline, "--no-cache-dir", requirement], folder)
        for command, module in _BORROWED.items():
            (self.bin / command).write_text(f'#!/bin/sh\nexec "{self.python}" -m {module} "$@"\n')
            (self.bin / command).chmod(0o755)

    def path(self, what):
        return run([self.paramgen, "path", what], self.folder).strip()

    def upgrade(self):
        """To a release whose headers define UPGRADED."""
        for name, addition in UPGRADE.items():
            with open(self.package / name, "a") as file:
                file.write(addition)

    @contextmanager
    def fault(self, name):
        """Meanwhile, the generator meets one of FAULTS. Its outputs must exceed 64 KiB."""
        hook = self.site / "fault.pth"
        hook.write_text(f"import sys; exec({_HOOK.format(FAULTS[name])!r}, {{}})\n")
        try:
            yield
        finally:
            hook.unlink()
