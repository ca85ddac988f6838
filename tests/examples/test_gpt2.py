"""examples/gpt2.py, on a tiny model with random weights."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from examples import gpt2

WORDS = list("abcdefghijklmnopqrs")
WIDTH, HEADS = 16, 2
CONFIG = {
    "n_layer": 2, "n_head": HEADS, "n_embd": WIDTH, "n_positions": 24, "vocab_size": len(WORDS), "eos_token_id": -1,
    "layer_norm_epsilon": 1e-5,
}  # fmt: skip


@pytest.fixture(scope="module")
def weights():
    shapes = {"wte.weight": (len(WORDS), WIDTH), "wpe.weight": (24, WIDTH)}
    layers = {"ln_f": (WIDTH,)}
    for block in ("h.0", "h.1"):
        layers |= {f"{block}.ln_1": (WIDTH,), f"{block}.ln_2": (WIDTH,)}
        layers |= {f"{block}.attn.c_attn": (WIDTH, 3 * WIDTH), f"{block}.attn.c_proj": (WIDTH, WIDTH)}
        layers |= {f"{block}.mlp.c_fc": (WIDTH, 4 * WIDTH), f"{block}.mlp.c_proj": (4 * WIDTH, WIDTH)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    random = np.random.default_rng(0)
    scale = {
        name: 0.05 if name.endswith("bias") else 4 if "wpe" in name else 1 if "ln_" in name else 0.4 for name in shapes
    }
    return {name: random.normal(0, scale[name], shape).astype(np.float32) for name, shape in shapes.items()}


@pytest.fixture
def model(tmp_path, weights):
    save_file({f"transformer.{name}": value for name, value in weights.items()}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    tokenizer = Tokenizer(models.WordLevel({word: place for place, word in enumerate(WORDS)}, "a"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    return tmp_path


@pytest.fixture
def run(capsys):
    def words(*args):
        gpt2.main([str(arg) for arg in args])
        return capsys.readouterr().out.split()

    return words


def uncached_logits(weights, tokens):
    """For each position, in NumPy."""

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def linear(x, name):
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x = (weights["wte.weight"][tokens] + weights["wpe.weight"][: len(tokens)]).astype(np.float64)
    for block in ("h.0", "h.1"):
        mixed = linear(norm(x, f"{block}.ln_1"), f"{block}.attn.c_attn").reshape(len(tokens), 3, HEADS, -1)
        queries, keys, values = mixed.transpose(1, 2, 0, 3)
        shares = np.tril(np.exp(queries @ keys.transpose(0, 2, 1) / np.sqrt(WIDTH / HEADS)))
        attended = (shares / shares.sum(-1, keepdims=True)) @ values
        x += linear(attended.transpose(1, 0, 2).reshape(x.shape), f"{block}.attn.c_proj")
        h = linear(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc")
        x += linear(h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3))), f"{block}.mlp.c_proj")
    return norm(x, "ln_f") @ weights["wte.weight"].T


def greedy(weights, tokens, count):
    for _ in range(count):
        tokens = [*tokens, uncached_logits(weights, tokens)[-1].argmax()]
    return [WORDS[token] for token in tokens]


@pytest.mark.usefixtures("both_paths")
def test_cached_generation_equals_uncached(model, weights, run):
    expected = greedy(weights, [1, 2, 3], 21)
    assert len(set(expected[3:])) > 4
    assert run("b c d", "--model", model, "--tokens", 21) == expected


def test_generation_stops_at_the_end_of_text(model, weights, run):
    expected = greedy(weights, [1, 2, 3], 21)
    (model / "config.json").write_text(json.dumps(CONFIG | {"eos_token_id": WORDS.index(expected[8])}))
    assert run("b c d", "--model", model, "--tokens", 21) == expected[: expected.index(expected[8], 3) + 1]


def test_sampling_follows_the_seed(model, run):
    samples = [run("b", "--model", model, "--tokens", 20, "--temperature", 2, "--seed", seed) for seed in (1, 1, 2)]
    assert samples[0] == samples[1] != samples[2]


def test_fine_tuning_lowers_the_loss_and_is_saved(model, weights, run):
    (model / "text").write_text("a b c d e f g " * 20)
    options = ["--train", model / "text", "--steps", 120, "--window", 12, "--learning-rate", 0.01, "--seed", 0]
    tuned = run("c d", "--model", model, "--tokens", 8, "--save", model / "tuned", *options)
    assert tuned == list("cdefgabcde") == run("c d", "--model", model / "tuned", "--tokens", 8)

    def loss(weights):
        logits = uncached_logits(weights, list(range(6)))
        return np.mean(np.log(np.exp(logits).sum(-1)) - np.diag(logits, 1))

    assert loss(load_file(model / "tuned/model.safetensors")) < 0.1 < 2 < loss(weights)


def test_recomputing_trains_to_the_same_weights(model, run):
    (model / "text").write_text("a b c d e f g " * 20)
    options = ["c", "--model", model, "--tokens", 1, "--train", model / "text", "--steps", 3, "--seed", 0]
    run(*options, "--save", model / "kept")
    run(*options, "--save", model / "recomputed", "--recompute")
    np.testing.assert_equal(*(load_file(model / name / "model.safetensors") for name in ("kept", "recomputed")))


def test_a_prompt_must_fit(model, run, capsys):
    with pytest.raises(SystemExit):
        run("b c d", "--model", model, "--tokens", 22)
    assert "must fit in 24" in capsys.readouterr().err
