"""examples/gpt2.py on the real weights, which this downloads."""

import json

from tokenizers import Tokenizer

import headrace as tf
from examples import gpt2
from tests.peers.asking import needs_peers

# From transformers 4.49.0: TFGPT2LMHeadModel.generate(prompt, max_new_tokens=32, do_sample=False).
GREEDY = {
    "The quick brown fox": [
        274, 389, 257, 2219, 6504, 287, 262, 4295, 11, 290, 389, 1690, 1043, 287, 262, 4295, 13, 198, 198, 198, 198,
        198, 198, 198, 198, 198, 198, 198, 198, 198, 198, 198,
    ],
    "Alan Turing theorized that computers would one day become": [
        262, 749, 3665, 3644, 287, 262, 995, 13, 198, 198, 198, 198, 198, 198, 198, 198, 198, 198, 198, 198, 198, 198,
        198, 198, 198, 198, 198, 198, 198, 198, 198, 198,
    ],
    "def add(a, b): return": [
        257, 13, 1136, 62, 3672, 3419, 1441, 257, 13, 1136, 62, 3672, 3419, 1441, 257, 13, 1136, 62, 3672, 3419, 1441,
        257, 13, 1136, 62, 3672, 3419, 1441, 257, 13, 1136, 62,
    ],
    "Once upon a time, there was a little girl who lived in a village near the forest. Whenever she went out, she": [
        561, 1282, 736, 290, 910, 11, 705, 40, 1101, 7926, 11, 314, 1101, 7926, 11, 314, 1101, 7926, 11, 314, 1101,
        7926, 11, 314, 1101, 7926, 11, 314, 1101, 7926, 11, 314,
    ],
}  # fmt: skip

pytestmark = needs_peers


def test_greedy_tokens_are_those_of_transformers(session):
    folder = gpt2.locate("distilbert/distilgpt2")
    config = json.loads((folder / "config.json").read_text())
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    with tf.variable_scope("", reuse=tf.AUTO_REUSE):
        tokens = {prompt: gpt2.generate(tokenizer.encode(prompt).ids, 32, 0, config) for prompt in GREEDY}
    gpt2.load(session, folder)
    assert {prompt: session.run(tokens[prompt]).tolist() for prompt in GREEDY} == GREEDY
