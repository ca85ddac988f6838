"""How the names of ops and classes are spelled as those of functions and scopes."""

import re


def snake_case(name: str) -> str:
    """By TensorFlow's rule, in which MaxPool3DGrad is max_pool3d_grad."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", name).lower()
