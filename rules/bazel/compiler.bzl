"""The C toolchain that Bazel selected for a rule."""

load("@rules_cc//cc:action_names.bzl", "ACTION_NAMES")
load("@rules_cc//cc:defs.bzl", "cc_common")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain")

visibility("private")

def configure(ctx, without = []):
    """The selected C toolchain with its features, as keyword arguments for cc_common."""
    toolchain = find_cc_toolchain(ctx)
    return {
        "cc_toolchain": toolchain,
        "feature_configuration": cc_common.configure_features(
            ctx = ctx,
            cc_toolchain = toolchain,
            requested_features = ctx.features,
            unsupported_features = ctx.disabled_features + without,
        ),
    }

def c_compiler(ctx):
    """How Bazel would compile C here, up to the names of the source and the object.

    Args:
      ctx: The rule's context.

    Returns:
      A struct of `path`, `flags`, `env` and `files`.
    """

    # What this command compiles is linked as it is, and takes no part in ThinLTO's own steps.
    cc = configure(ctx, without = ["thin_lto"])
    toolchain, features = cc["cc_toolchain"], cc["feature_configuration"]
    variables = cc_common.create_compile_variables(
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.conlyopts,
        use_pic = toolchain.needs_pic_for_dynamic_libraries(feature_configuration = features),
        **cc
    )
    action = {"feature_configuration": features, "action_name": ACTION_NAMES.c_compile}
    return struct(
        path = cc_common.get_tool_for_action(**action),
        flags = cc_common.get_memory_inefficient_command_line(variables = variables, **action),
        env = cc_common.get_environment_variables(variables = variables, **action),
        files = toolchain.all_files,
    )
