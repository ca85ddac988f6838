"""The engine's folders, each of which may depend only on those before it."""

LAYERS = ["core", "graph", "ops", "session", "data", "train", "c"]

def layer(name, public, vectorising = None, **kwargs):
    """Declares a folder's library, and its header lists `NAME_public` and `NAME_headers`.

    Args:
      name: the folder.
      public: the headers that users may include.
      vectorising: GCC's cost model, for a folder whose plain loops rely on its vectoriser.
      **kwargs: passed to cc_library.
    """
    headers = native.glob(["**/*.h"])
    native.cc_library(
        name = name,
        srcs = native.glob(["**/*.cc"]),
        hdrs = headers,
        copts = select({
            "//tools:sanitized": [],
            "//conditions:default": ["-fvect-cost-model=" + vectorising] if vectorising else [],
        }),
        alwayslink = True,  # nothing refers to an op but its own registration
        visibility = ["//:__pkg__"] + ["//%s:__pkg__" % later for later in LAYERS[LAYERS.index(name) + 1:]],
        **kwargs
    )
    native.filegroup(name = name + "_public", srcs = public, visibility = ["//:__pkg__"])
    native.filegroup(name = name + "_headers", srcs = headers, visibility = ["//:__pkg__"])
