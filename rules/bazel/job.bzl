"""A manifest with its files and its compiler, and paramgen's commands on it as actions."""

visibility("private")

JobInfo = provider(
    doc = "What a paramgen_library hands to the rules that pack or verify it.",
    fields = {
        "manifest": "The manifest's file.",
        "options": "A param file's `Args`: the target, where each file is, and the compiler.",
        "variables": "The values of the manifest's variables.",
        "inputs": "A depset of all that a command reads.",
        "env": "The compiler's environment.",
        "launcher": "The file that runs paramgen.",
    },
)

def _relative(path, folder):
    """A short path as seen from a folder. In other repositories, both start with `..`."""
    parts = path.split("/")
    if folder[:1] == [".."] and parts[0] != "..":
        parts = ["..", "_main"] + parts
    shared = 0
    for ours, theirs in zip(folder, parts[:-1]):
        if ours != theirs:
            break
        shared += 1
    return "/".join([".."] * (len(folder) - shared) + parts[shared:])

def operand(path):
    """A path that cannot be taken for an option."""
    return "./" + path if path.startswith("-") else path

def _input(name, file):
    return ["--input", operand(name), operand(file.path)]

def _args(ctx):
    return ctx.actions.args().use_param_file("%s", use_always = True)

def make_job(ctx, compiler):
    """The JobInfo of a paramgen_library.

    Args:
      ctx: The rule's context.
      compiler: What `c_compiler` gives.

    Returns:
      A JobInfo.
    """
    manifest = ctx.file.manifest
    folder = manifest.short_path.split("/")[:-1]
    options = _args(ctx)
    if ctx.attr.target:
        options.add("--target=" + ctx.attr.target)
    options.add("--declared-in", "the srcs of " + str(ctx.label).replace("@@//", "//"))
    options.add_all(
        ctx.files.srcs,  # a generated folder stands for the files in it
        map_each = lambda file: _input(_relative(file.short_path, folder), file),
        allow_closure = True,
    )
    for source, name in ctx.attr.named_srcs.items():
        files = source[DefaultInfo].files.to_list()
        if len(files) != 1:
            fail("named_srcs: %s gives %d files; name one" % (source.label, len(files)))
        options.add_all(_input(name, files[0]))
    options.add("--cc", compiler.path).add_all(compiler.flags)
    return JobInfo(
        manifest = manifest,
        options = options,
        variables = ctx.attr.variables,
        inputs = depset(
            [manifest] + ctx.files.srcs + ctx.files.named_srcs,
            transitive = [ctx.attr._paramgen[DefaultInfo].files, compiler.files],
        ),
        env = compiler.env,
        launcher = ctx.file._launcher,
    )

def run_job(ctx, job, verb, arguments, outputs, inputs = [], variables = {}):
    """Declares `paramgen VERB MANIFEST ARGUMENTS`.

    Args:
      ctx: The rule's context.
      job: A JobInfo.
      verb: The command.
      arguments: Its own arguments.
      outputs: The files that it writes.
      inputs: The files that it reads, besides the job's.
      variables: Values that take the place of the job's.
    """
    command = _args(ctx).add_all([verb, operand(job.manifest.path)] + arguments)
    command.add_all(["--set=%s=%s" % pair for pair in (job.variables | variables).items()])
    ctx.actions.run(
        executable = job.launcher,
        arguments = [command, job.options],
        inputs = depset(inputs, transitive = [job.inputs]),
        outputs = outputs,
        env = job.env,
        use_default_shell_env = True,
        mnemonic = "Paramgen" + verb.capitalize(),
        progress_message = "paramgen %s %%{label}" % verb,
    )
