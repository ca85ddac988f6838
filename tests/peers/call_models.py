"""Runs in TensorFlow: `call_models.py FOLDER` answers the inputs in each NAME.pickle with the SavedModel NAME."""

import pickle
import sys
from pathlib import Path

import tensorflow as tf

for request in Path(sys.argv[1]).glob("*.pickle"):
    model = tf.saved_model.load(str(request.with_suffix("")))
    inputs = {key: tf.constant(value) for key, value in pickle.loads(request.read_bytes())["inputs"].items()}
    (output,) = model.signatures["serving_default"](**inputs).values()
    request.write_bytes(pickle.dumps({"outputs": output.numpy()}))
