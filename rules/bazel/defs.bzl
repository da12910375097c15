"""paramgen's rules. docs/bazel.md is their manual."""

load("@paramgen//:outputs.bzl", "OUTPUTS")
load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load(":compiler.bzl", "c_compiler", "configure")
load(":job.bzl", "JobInfo", "make_job", "operand", "run_job")

def _compile_data(ctx, compiler, data):
    """Assembly or LLVM IR to an object, with the flags for C, since those decide the ABI."""
    source = data[0]
    output = ctx.actions.declare_file(source.basename + ".o", sibling = source)
    language = ["-x", "ir"] if source.extension == "ll" else ["-I", source.dirname]
    ctx.actions.run(
        executable = compiler.path,
        arguments = compiler.flags + language + ["-w", "-c", source.path, "-o", output.path],
        inputs = depset(data, transitive = [compiler.files]),
        outputs = [output],
        env = compiler.env,
        use_default_shell_env = True,
        mnemonic = "ParamgenCompile",
        progress_message = "Compiling " + source.short_path.replace("%", "%%"),
    )
    return output

def _library(ctx):
    name = ctx.file.manifest.basename
    stem = name.rpartition(".")[0] or name
    if stem.lower() == "paramgen":
        fail("%s.h cannot be a header's name; rename the manifest %s" % (stem, name))

    def declare(name):
        return ctx.actions.declare_file("%s.paramgen/%s" % (ctx.label.name, name.replace("<stem>", stem)))

    headers = [declare(OUTPUTS["header"]), declare(OUTPUTS["runtime_header"])]
    table = declare(OUTPUTS["table"])
    data = [declare(name) for name in OUTPUTS["data"][ctx.attr.emit]]
    generated = headers + [table, declare(OUTPUTS["runtime"])] + data
    compiler = c_compiler(ctx)
    job = make_job(ctx, compiler)
    run_job(ctx, job, "build", ["-q", "--emit", ctx.attr.emit, "-o", table.dirname], generated)

    common = configure(ctx) | {"actions": ctx.actions, "name": ctx.label.name}
    compilation, objects = cc_common.compile(
        srcs = [table] + (data if ctx.attr.emit == "c" else []),
        public_hdrs = headers,
        includes = [table.dirname],
        compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps],
        **common
    )
    if ctx.attr.emit != "c":
        # The data holds no addresses, so one object serves with and without PIC.
        ready = depset(data if ctx.attr.emit == "object" else [_compile_data(ctx, compiler, data)])
        objects = cc_common.merge_compilation_outputs(compilation_outputs = [
            objects,
            cc_common.create_compilation_outputs(objects = ready, pic_objects = ready),
        ])
    linking, linked = cc_common.create_linking_context_from_compilation_outputs(
        compilation_outputs = objects,
        # The runtime is one library for all manifests.
        linking_contexts = [dep[CcInfo].linking_context for dep in ctx.attr.deps + [ctx.attr._runtime]],
        alwayslink = True,  # for tensors with `keep`, which nothing may refer to
        disallow_dynamic_library = True,
        **common
    )
    library = linked.library_to_link
    return [
        CcInfo(compilation_context = compilation, linking_context = linking),
        DefaultInfo(files = depset([library.static_library or library.pic_static_library])),
        OutputGroupInfo(generated = depset(generated)),
        job,
    ]

paramgen_library = rule(
    implementation = _library,
    doc = "A manifest's tensors, header and runtime, as a dependency for C and C++ rules.",
    attrs = {
        "manifest": attr.label(
            doc = "The YAML manifest. It may be generated.",
            allow_single_file = True,
            mandatory = True,
        ),
        "srcs": attr.label_list(
            doc = "Every file that the manifest reads, side files too. The manifest names each " +
                  "by its path from the manifest's folder, as if generated files were sources.",
            allow_files = True,
        ),
        "named_srcs": attr.label_keyed_string_dict(
            doc = "More files, each with the name that the manifest uses for it: for downloads.",
            allow_files = True,
        ),
        "deps": attr.label_list(doc = "The kernel library that a model calls.", providers = [CcInfo]),
        "target": attr.string(doc = "The manifest's target; needed if it has several."),
        "variables": attr.string_dict(doc = "Values for the manifest's variables."),
        "emit": attr.string(doc = "The emitter.", default = "object", values = OUTPUTS["data"].keys()),
        "_launcher": attr.label(default = "@paramgen//:launcher", allow_single_file = True),
        "_paramgen": attr.label(default = "@paramgen//:files"),
        "_runtime": attr.label(default = "@paramgen//:runtime"),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(mandatory = True),
    provides = [CcInfo, JobInfo],
)

_LIBRARY = attr.label(
    doc = "The paramgen_library whose manifest, files, target and compiler are used.",
    providers = [JobInfo],
    mandatory = True,
)

def _pack(ctx):
    options = {"hex": ctx.attr.hex_address, "address": ctx.attr.address, "family": ctx.attr.family}
    has_address = ctx.attr.hex_address or ctx.attr.address
    suffix = ".uf2" if ctx.attr.family else ".hex" if has_address else ".pack"
    pack = ctx.outputs.out or ctx.actions.declare_file(ctx.label.name + suffix)
    if pack.extension.lower() == "hex" and not has_address:
        fail("%s needs its address; add hex_address" % pack.basename)
    arguments = ["-q", "-o", pack.path, "--label=" + ctx.attr.label]
    arguments += ["--%s=%s" % pair for pair in options.items() if pair[1]]
    run_job(ctx, ctx.attr.library[JobInfo], "pack", arguments, [pack], variables = ctx.attr.variables)
    return [DefaultInfo(files = depset([pack]))]

paramgen_pack = rule(
    implementation = _pack,
    doc = "A pack of a manifest's tensors, to be flashed apart from the firmware.",
    attrs = {
        "library": _LIBRARY,
        "out": attr.output(doc = "The file; by default NAME.pack, NAME.hex or NAME.uf2."),
        "variables": attr.string_dict(doc = "Values that take the place of the library's."),
        "label": attr.string(doc = "Up to 63 bytes of text to store in the pack."),
        "address": attr.string(doc = "Where an `out` named .hex, .srec or .uf2 is flashed."),
        "family": attr.string(doc = "The chip that a .uf2 is for."),
        "hex_address": attr.string(doc = "Write Intel HEX for this address, such as \"0x8040000\"."),
    },
)

def _verify(ctx):
    image, stamp = ctx.file.image, ctx.actions.declare_file(ctx.label.name + ".verified")
    arguments = [operand(image.path), "--stamp", stamp.path]
    run_job(ctx, ctx.attr.library[JobInfo], "verify", arguments, [stamp], [image])
    return [DefaultInfo(files = depset([stamp]))]

paramgen_verify = rule(
    implementation = _verify,
    doc = "Fails to build unless a linked image holds the manifest's tensors.",
    attrs = {
        "library": _LIBRARY,
        "image": attr.label(doc = "The ELF file.", allow_single_file = True, mandatory = True),
    },
)
