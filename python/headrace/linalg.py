from headrace import _missing

__getattr__ = _missing.explain(__name__)
