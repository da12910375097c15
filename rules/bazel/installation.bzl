"""The repository @paramgen: the installation that this module is part of, as a tool.

An action's inputs are paramgen's files, its libraries' versions and a launcher, which are the
same wherever it is installed. The interpreter's path is in a script that is not an input: the
launcher finds it beside its own real file, and on a remote executor does without.
"""

_BUILD = """\
load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

filegroup(name = "launcher", srcs = [{launcher}])

filegroup(name = "files", srcs = {files})

cc_library(
    name = "runtime",
    srcs = ["paramgen/runtime/paramgen.c"],
    hdrs = ["paramgen/runtime/paramgen.h"],
    alwayslink = True,  # a program expects all of it in a shared library that has it
    linkstatic = True,
    tags = ["LINKABLE_MORE_THAN_ONCE"],  # it has no state, so each shared library may have a copy
)
"""

_LAUNCH_SH = """\
#!/bin/sh
real=$(readlink "$0") || real=$0
if [ -f "${real%/*}/local.sh" ]; then . "${real%/*}/local.sh"; fi
exec python3 "${0%/*}/run.py" --check-libraries "$@"
"""
_LOCAL_SH = """\
export PYTHONPATH={path}
exec {python} "${{0%/*}}/run.py" "$@"
"""
_LAUNCH_BAT = """\
@if exist "%~dp0local.bat" "%~dp0local.bat" %*
@python "%~dp0run.py" --check-libraries %*
"""
_LOCAL_BAT = """\
@set "PYTHONPATH={path}"
@"{python}" "%~dp0run.py" %*
"""

def _interpreters(ctx, module):
    """The likely ones: of the environments around this module, then of PATH."""
    found = []
    folder = module
    for _ in str(module).split("/")[1:]:
        folder = folder.dirname
        if not folder:
            break
        for prefix in (folder, folder.get_child(".venv")):
            found += [prefix.get_child(name) for name in ("bin/python3", "Scripts/python.exe", "python.exe")]
    command = ctx.which("paramgen")
    if command:
        found.append(command.realpath.dirname.get_child("python3"))
    found += [ctx.which(name) for name in ("python3", "python", "python.exe")]
    return [python for python in found if python and python.exists]

def _describe(ctx):
    script = ctx.path(Label(":describe.py"))
    ctx.watch(script)
    module = script.dirname.realpath
    named = ctx.getenv("PARAMGEN_PYTHON")
    tried = []
    for python in [named] if named else _interpreters(ctx, module):
        done = ctx.execute([python, script])
        if done.return_code:
            tried.append("%s: %s" % (python, done.stderr.strip().split("\n")[-1]))
            continue
        found = json.decode(done.stdout.strip().split("\n")[-1])
        if named or ctx.path(found["module"]).realpath == module:
            return found
        tried.append("%s: has another paramgen, in %s" % (python, found["package"]))
    fail("\n  ".join([
        "found no Python with the paramgen that %s belongs to; " % module +
        "name it with --repo_env=PARAMGEN_PYTHON=PATH",
    ] + tried))

def _quoted(text):
    return "'%s'" % text.replace("'", "'\\''")

def _installation(ctx):
    found = _describe(ctx)
    package = ctx.path(found["package"])
    for name in found["files"]:
        ctx.watch(package.get_child(name))
    for folder in found["library_folders"]:
        ctx.path(folder).readdir(watch = "yes")  # a library's version is in a name there

    ctx.symlink(package, "paramgen")
    ctx.file("run.py", ctx.read(Label(":run.py")), executable = False)
    ctx.file("libraries.txt", "".join([line + "\n" for line in found["libraries"]]), executable = False)
    ctx.file("outputs.bzl", "OUTPUTS = %r\n" % found["outputs"], executable = False)
    path = ctx.getenv("PYTHONPATH", "")
    if ctx.os.name.startswith("windows"):
        launcher = "launch.bat"
        ctx.file(launcher, _LAUNCH_BAT)
        ctx.file("local.bat", _LOCAL_BAT.format(python = found["python"], path = path))
    else:
        launcher = "launch.sh"
        ctx.file(launcher, _LAUNCH_SH)
        ctx.file("local.sh", _LOCAL_SH.format(python = _quoted(found["python"]), path = _quoted(path)))
    files = ["run.py", "libraries.txt"] + ["paramgen/" + name for name in found["files"]]
    ctx.file("BUILD.bazel", _BUILD.format(launcher = repr(launcher), files = repr(files)))

installation = repository_rule(
    implementation = _installation,
    doc = "Finds the Python that has this module's paramgen. PARAMGEN_PYTHON names another.",
    local = True,  # or it would outlive a change of --override_module
)
