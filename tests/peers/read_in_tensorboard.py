"""`read_in_tensorboard.py FOLDER` pickles to stdout what TensorBoard finds in the event files of a folder."""

import pickle
import sys

import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

events = EventAccumulator(sys.argv[1], size_guidance={"histograms": 0, "images": 0}).Reload()
tags = events.Tags()
found = {
    "scalars": {tag: [(e.step, e.value) for e in events.Scalars(tag)] for tag in tags["scalars"]},
    "histograms": {tag: [vars(e.histogram_value) for e in events.Histograms(tag)] for tag in tags["histograms"]},
    "images": {tag: tf.io.decode_png(events.Images(tag)[-1].encoded_image_string).numpy() for tag in tags["images"]},
    "texts": {tag: events.Tensors(tag)[-1].tensor_proto.string_val[0] for tag in events.PluginTagToContent("text")},
    "graph": {node.name: node.op for node in events.Graph().node},
}
sys.stdout.buffer.write(pickle.dumps(found))
