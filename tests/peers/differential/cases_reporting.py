"""Ops that print, summarise and save."""

from tests.peers.differential import FLOATS, INTEGERS, array, by_shape, draws, exactly, known


def some(d, least=0):
    return [d.tensor(d.dtype(op="Identity"), d.shape(max_rank=3)) for _ in range(d.int(least, 3))]


@draws("Assert")
def assertion(d):
    return d.op("Assert", d.chance(0.7), some(d, 1), summarize=d.pick([None, -1, 0, 10]))


@draws("Print", compare=exactly)
def print_and_pass(d):
    return d.op("Print", some(d, 1)[0], some(d), message="here", first_n=d.int(-1, 1), summarize=d.int(-1, 5))


@draws("PrintV2")
def print_text(d):
    stream = d.pick([None, "stdout", "log(info)", "log(warning)", "log(error)", "file://" + d.path("out"), "elsewhere"])
    return d.op("PrintV2", d.tensor("string", []), output_stream=stream, end=d.pick([None, ""]))


@draws("AsString")
def as_string(d):
    x = d.tensor(dtype := d.dtype(), d.shape(max_rank=2))
    inexact = "float" in dtype or "complex" in dtype
    attrs = {name: d.chance(0.25 if inexact else 0.03) for name in ("scientific", "shortest")}
    attrs["precision"] = d.int(0, 9) if d.chance(0.5 if inexact else 0.03) else None
    return d.op(d.name, x, width=d.pick([None, 0, 3, 12]), fill=d.pick([None, None, "0", " ", "+", "-"]), **attrs)


@draws("StringJoin")
def string_join(d):
    shape = d.shape()
    parts = [d.tensor("string", d.pick([shape, shape, []])) for _ in range(d.int(1, 4))]
    return d.op(d.name, parts, separator=d.pick([None, ", "]))


@draws("StringFormat")
def string_format(d):
    """TensorFlow shows a complex number as a question mark."""
    dtypes = [d.pick([*FLOATS, *INTEGERS, "bool", "string", "string"]) for _ in range(d.int(0, 3))]
    placeholder = d.pick(["%s", "{}"])
    attrs = {
        "template": f"a{placeholder} " * len(dtypes),
        "placeholder": placeholder,
        "summarize": d.pick([None, -1, 1]),
    }
    return d.op(d.name, [d.tensor(dtype, d.shape(max_rank=3)) for dtype in dtypes], **attrs)


def same_summaries(case, ours, theirs):
    """PNG encoders differ, and a tensor can be stored in several forms."""
    import headrace as tf  # noqa: PLC0415 - only our own process compares

    def contents(results):
        for value in tf.Summary.FromString(results[0].item()).value:
            kind = value.WhichOneof("value")
            value.image.ClearField("encoded_image_string") if kind == "image" else None
            tensor = tf.make_ndarray(value.tensor) if kind == "tensor" else None
            yield value.tag, value.metadata, repr(tensor) if kind == "tensor" else str(getattr(value, kind))

    by_shape(case, ours, theirs)
    for mine, other in zip(contents(ours), contents(theirs), strict=True):
        assert mine == other, f"we give {mine}, and TensorFlow {other}"


@draws("ScalarSummary", compare=same_summaries)
def scalar_summary(d):
    shape = d.shape(max_rank=2)
    return d.op(d.name, d.tensor("string", shape), d.tensor(d.dtype(), shape))


@draws("HistogramSummary", compare=same_summaries)
def histogram_summary(d):
    dtype = d.dtype()  # quarters add up exactly, in any order
    values = array(d.tensor("int8", d.shape(), 0 if dtype[0] == "u" else -99, 99) / 4, dtype)
    return d.op(d.name, "tag", values if d.chance(0.8) else d.tensor(dtype, [1], special=True))


@draws("ImageSummary", compare=same_summaries)
def image_summary(d):
    images = d.tensor(d.dtype(), [*d.shape(3), d.pick([1, 3, 4])])
    return d.op(d.name, "tag", images, max_images=d.pick([None, 1, 5]))


@draws("TensorSummaryV2", compare=same_summaries)
def tensor_summary(d):
    metadata = d.tf.SummaryMetadata(display_name=d.pick(["", "name"])).SerializeToString()
    return d.op(d.name, "tag", d.tensor(d.dtype(), d.shape()), array(metadata, "string"))


@draws("MergeSummary", compare=same_summaries)
def merge_summary(d):
    tags = [f"tag{d.int(0, 20)}" for _ in range(d.int(1, 4))]
    return d.op(d.name, [d.op("ScalarSummary", tag, d.float(0, 1)) for tag in tags])


@draws("ShardedFilename")
def sharded_filename(d):
    return d.op(d.name, d.tensor("string", []), d.pick([0, 3, 123456]), d.pick([1, 4, 1234567]))


@draws("MergeV2Checkpoints RestoreV2 SaveV2", compare=exactly)
def checkpoint(d):
    tensors = some(d, 1)
    names, whole = [f"t{place}" for place in range(len(tensors))], [""] * len(tensors)
    prefix = d.path("checkpoint")
    if d.name == "MergeV2Checkpoints":
        for name, x in zip(names, tensors, strict=True):
            d.op("SaveV2", d.path(name), [name], [""], [x])
        d.op(d.name, [d.path(name) for name in names], prefix)
    else:
        d.op("SaveV2", prefix, names, whole, tensors)
    slices = [part_of(d, x.shape) if x.ndim and x.size and d.chance() else "" for x in tensors]
    dtypes = ["string" if x.dtype == object else x.dtype.name for x in tensors]
    return d.op("RestoreV2", prefix, names, slices, dtypes=dtypes)


def part_of(d, shape):
    starts = [d.int(0, size - 1) for size in shape]
    ranges = [d.pick(["-", f"{start},{d.int(1, size - start)}"]) for start, size in zip(starts, shape, strict=True)]
    return " ".join([*map(str, shape), ":".join(ranges)])


known("MergeV2Checkpoints RestoreV2 SaveV2", "TensorFlow cannot slice every type", theirs="Dtype .* not supported")
