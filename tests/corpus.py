"""The folder of published models, which may be absent."""

import json
import os
from pathlib import Path

import pytest

CORPUS = Path(os.environ.get("HEADRACE_CORPUS", Path(__file__).parents[2] / "shared/corpus"))
needs_corpus = pytest.mark.skipif(not CORPUS.exists(), reason="needs the corpus")


def corpus_model(name):
    return CORPUS / name / json.loads((CORPUS / name / "case.json").read_text())["model"]
