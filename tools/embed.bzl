"""Text files as C++ strings."""

def embed(name, strings):
    """Declares a library that defines `const char hr::KEY[]` for each key.

    Args:
      name: the library.
      strings: for each key, the files whose texts are joined to make it.
    """
    commands = ["echo 'namespace hr {'"]
    for key, files in strings.items():
        commands.append("printf 'extern const char %s[] = R\"embedded('" % key)
        commands += ["cat $(location %s)" % file for file in files]
        commands.append("echo ')embedded\";'")
    native.genrule(
        name = name + "_source",
        srcs = [file for files in strings.values() for file in files],
        outs = [name + ".cc"],
        cmd = "(%s && echo '}') >$@" % " && ".join(commands),
    )
    native.cc_library(name = name, srcs = [name + ".cc"])
