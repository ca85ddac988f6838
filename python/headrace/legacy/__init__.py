"""Runs TensorFlow 1 programs unedited: the runner, TensorFlow's submodules, and `tf.contrib`.

All of it is built on Headrace's public names, and none of it is loaded until a program asks.
"""
