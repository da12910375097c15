"""conda-forge's Bazel with no network, for the tests and the benchmark. Users need none of this.

The modules that Bazel would download come from its own installation, from Debian, or are empty.
"""

from __future__ import annotations

import json
import re
import shlex
import subprocess
import weakref
from pathlib import Path
from typing import Any

PREFIX = Path(__file__).parents[2] / ".tools" / "bazel"
PROGRAM = PREFIX / "bin" / "bazel-real"
RULES_CC = Path("/usr/share/bazel/rules/cc/cc")
_UNPACKED = PREFIX / "unpacked"  # the packaged copy fails a check of its files' dates as it ages

_NO_OP = "def {}(**_):\n    pass\n"
_PLATFORMS = """
use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")
"""
_HOST = """
load(":constraints.bzl", "HOST_CONSTRAINTS")
platform(name = "host", constraint_values = HOST_CONSTRAINTS, visibility = ["//visibility:public"])
"""
# Each module's files: a link to the real one, or the text.
_MODULES: dict[str, dict[str, str | Path]] = {
    "platforms": {
        "MODULE.bazel": _PLATFORMS,
        "BUILD": 'package(default_visibility = ["//visibility:public"])\n'
        'constraint_setting(name = "setting")\n'
        'constraint_value(name = "incompatible", constraint_setting = ":setting")\n',
        "host/BUILD": _HOST,
        **{
            name: _UNPACKED / "platforms" / name
            for name in ("cpu", "os", "host/extension.bzl", "host/constraints.bzl")
        },
    },
    "rules_cc": {"MODULE.bazel": 'bazel_dep(name = "platforms")\n', "cc": RULES_CC},
    "rules_python": {
        "python/BUILD": "",
        "python/defs.bzl": "".join(map(_NO_OP.format, ("py_binary", "py_library", "py_test"))),
    },
    **{name: {} for name in ("rules_java", "rules_license", "rules_proto", "buildozer")},
    **{name: {} for name in ("protobuf", "zlib", "apple_support")},
}
_OPTIONS = """
startup --max_idle_secs=120
common --repository_disable_download --lockfile_mode=off --check_direct_dependencies=off
common --noenable_workspace --color=no --curses=no
build --action_env=LD_LIBRARY_PATH --host_action_env=LD_LIBRARY_PATH
"""


class Server:
    """A Bazel server for one workspace, its files in `folder`. It stops when this is dropped."""

    def __init__(self, workspace: Path, folder: Path, *startup: str) -> None:
        (folder / "registry").mkdir(parents=True)
        options = [
            ("startup", f"--install_base={_UNPACKED}"),
            ("startup", f"--output_user_root={folder / 'root'}"),
            ("common", f"--registry={(folder / 'registry').as_uri()}"),
            # The sandbox has a /tmp of its own, and the tests' venvs lie in the real one.
            ("build", "--sandbox_add_mount_pair=/tmp"),
        ]
        for name, files in _MODULES.items():
            _write_module(folder / name, files)
            options.append(("common", f"--override_module={name}={folder / name}"))
        rc = folder / "bazelrc"
        rc.write_text(_OPTIONS + "".join(f"{shlex.join(option)}\n" for option in options))
        self.command = [
            *("env", f"JAVA_HOME={PREFIX / 'lib' / 'jvm'}", f"LD_LIBRARY_PATH={PREFIX / 'lib'}"),
            *(str(PROGRAM), "--nosystem_rc", "--nohome_rc", f"--bazelrc={rc}", *startup),
        ]
        self.stop = weakref.finalize(
            self, subprocess.run, [*self.command, "shutdown"], cwd=workspace, capture_output=True
        )


def executed(log: Path) -> list[dict[str, Any]]:
    """The actions in an --execution_log_json_file that were run, not taken from a cache."""
    actions = json.loads("[" + re.sub(r"^}{", "},{", log.read_text("utf-8"), flags=re.M) + "]")
    return [action for action in actions if not action["cacheHit"]]


def _write_module(folder: Path, files: dict[str, str | Path]) -> None:
    declaration = f'module(name = "{folder.name}")\n{files.get("MODULE.bazel", "")}'
    for name, content in (files | {"MODULE.bazel": declaration}).items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_text(content)
