"""Bazel as one of the build systems under test."""

import shlex
from pathlib import Path

from tests.support.offline_bazel import PROGRAM, RULES_CC, Server, executed
from tests.support.systems import Built, System
from tests.support.tools import need, run

MODULE = 'bazel_dep(name = "rules_cc", version = "0.0.17")\nbazel_dep(name = "rules_paramgen")\n'
LOADS = """
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("@rules_paramgen//:defs.bzl", "paramgen_library", "paramgen_pack", "paramgen_verify")
"""
# For a server that lives for seconds.
_QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms512m")


class Bazel(System):
    has_cache = True
    has_ccache = False  # Bazel has no place for a launcher, and a cache of its own

    def __init__(self, folder, installation):
        super().__init__(folder, installation)
        need(PROGRAM)
        if not RULES_CC.is_dir():
            need("bazel-rules-cc")
        scratch = folder.parent / f"bazel{len(list(folder.parent.glob('bazel*')))}"
        self.log = scratch / "actions.json"
        self.server = Server(folder, scratch, *(f"--host_jvm_args={a}" for a in _QUICK_START))
        override = shlex.quote(f"--override_module=rules_paramgen={installation.path('bazel')}")
        (folder / "user.bazelrc").write_text(f"common {override}\n")

    def bazel(self, *arguments, status=0):
        return run([*self.server.command, *arguments], self.folder, status)

    def describe(self, description):
        options = ["--incompatible_strict_action_env"]
        options += [f"--copt={flag}" for flag in description.flags]
        options += [f"--disk_cache={description.cache}"] if description.cache else []
        (self.folder / ".bazelrc").write_text(
            f"try-import %workspace%/user.bazelrc\nbuild {shlex.join(options)}\n"
        )
        (self.folder / "MODULE.bazel").write_text(MODULE)
        names = [Path(manifest).stem for manifest in description.manifests]
        rules = [f"cc_binary(name = 'program', srcs = ['main.c'], deps = {names})"]
        for name, (manifest, reads) in zip(names, description.manifests.items(), strict=True):
            rules.append(
                f"paramgen_library(name = {name!r}, manifest = {manifest!r}, "
                f"srcs = {list(reads)}, emit = {description.emit!r}, "
                f"variables = {dict(description.variables)})"
            )
        for made, source in description.copies.items():
            rules.append(
                f"genrule(name = 'make_{made}', srcs = [{source!r}], outs = [{made!r}], "
                "cmd = 'cp $< $@')"
            )
        (self.folder / "BUILD.bazel").write_text(LOADS + "\n".join([*rules, ""]))

    def build(self, status=0, arguments=("//:program",)):
        options = (
            "--jobs=2",
            "--spawn_strategy=sandboxed",
            f"--execution_log_json_file={self.log}",
        )
        output = self.bazel("build", *options, *arguments, status=status)
        actions = executed(self.log)
        compiles = [a["commandArgs"] for a in actions if a["mnemonic"].endswith("Compile")]
        return Built(
            output,
            any(action["mnemonic"] == "ParamgenBuild" for action in actions),
            {Path(words[words.index("-c") + 1]).name for words in compiles},
        )

    def run(self):
        return run([self.folder / "bazel-bin" / "program"], self.folder)
