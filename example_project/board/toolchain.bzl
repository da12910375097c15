"""A C toolchain around the arm-none-eabi-gcc on PATH. Only a build that selects it looks for it."""

load("@rules_cc//cc:action_names.bzl", "ACTION_NAMES")
load("@rules_cc//cc:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path")
load("@rules_cc//cc:defs.bzl", "CcToolchainConfigInfo", "cc_common")

_TOOLS = ["ar", "cpp", "gcc", "gcov", "ld", "nm", "objcopy", "objdump", "strip"]
_ACTIONS = [
    ACTION_NAMES.c_compile,
    ACTION_NAMES.cpp_compile,
    ACTION_NAMES.preprocess_assemble,
    ACTION_NAMES.cpp_link_executable,
]

def _config(ctx):
    flags = flag_set(actions = _ACTIONS, flag_groups = [flag_group(flags = ctx.attr.flags)])
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = "arm-none-eabi",
        target_system_name = "arm-none-eabi",
        target_cpu = "arm",
        target_libc = "newlib",
        compiler = "gcc",
        tool_paths = [tool_path(name = name, path = ctx.attr.prefix + name) for name in _TOOLS],
        cxx_builtin_include_directories = ctx.attr.include_folders,
        features = [feature(name = "default_compile_flags", enabled = True, flag_sets = [flags])],
    )

arm_gcc_config = rule(
    implementation = _config,
    attrs = {
        "prefix": attr.string(),
        "flags": attr.string_list(),
        "include_folders": attr.string_list(),
    },
    provides = [CcToolchainConfigInfo],
)

_BUILD = """\
load("@rules_cc//cc:defs.bzl", "cc_toolchain")
load("{this}", "arm_gcc_config")

arm_gcc_config(name = "config", prefix = {prefix}, flags = {flags}, include_folders = {folders})

filegroup(name = "none")

cc_toolchain(
    name = "toolchain",
    toolchain_config = ":config",
    all_files = ":none",
    compiler_files = ":none",
    dwp_files = ":none",
    linker_files = ":none",
    objcopy_files = ":none",
    strip_files = ":none",
    visibility = ["//visibility:public"],
)
"""

def _arm_gcc(ctx):
    gcc = ctx.which("arm-none-eabi-gcc")
    if not gcc:
        fail("arm-none-eabi-gcc is not on PATH")
    ctx.file("empty.c")
    said = ctx.execute([gcc, "-E", "-v", "empty.c"] + ctx.attr.flags, environment = {"LC_ALL": "C"})
    listed = said.stderr.partition("<...> search starts here:")[2].partition("End of search")[0]
    folders = [ctx.path(line.strip()) for line in listed.strip().splitlines()]
    ctx.file("BUILD.bazel", _BUILD.format(
        this = Label(":toolchain.bzl"),
        prefix = repr(str(gcc).removesuffix("gcc")),
        flags = ctx.attr.flags,
        folders = [str(path) for folder in folders for path in (folder, folder.realpath)],
    ))

arm_gcc = repository_rule(
    implementation = _arm_gcc,
    attrs = {"flags": attr.string_list(doc = "Used to compile and to link.")},
    local = True,
)
