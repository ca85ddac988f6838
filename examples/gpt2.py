"""GPT-2, from its Hugging Face weights: continue a prompt, and optionally fine-tune on a text file first.

python examples/gpt2.py "The quick brown fox"
python examples/gpt2.py "To be" --train hamlet.txt --save hamlet
python examples/gpt2.py "To be" --model hamlet --temperature 0.8
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import snapshot_download
from safetensors import safe_open
from safetensors.numpy import save_file
from tokenizers import Tokenizer
from tqdm import trange  # type: ignore[import-untyped]

import headrace as tf

Config = dict[str, Any]
# For each block, the keys and the values of the tokens so far, as [batch, head, token, feature].
Cache = list[tuple[tf.Tensor, tf.Tensor]]


def linear(x: tf.Tensor, name: str, width: int) -> tf.Tensor:
    with tf.variable_scope(name):
        return tf.tensordot(x, tf.get_variable("weight", [x.shape[-1], width]), 1) + tf.get_variable("bias", [width])


def layer_norm(x: tf.Tensor, name: str, config: Config) -> tf.Tensor:
    with tf.variable_scope(name):
        mean, variance = tf.nn.moments(x, [-1], keep_dims=True)
        x = (x - mean) * tf.rsqrt(variance + config["layer_norm_epsilon"])
        return x * tf.get_variable("weight", x.shape[-1:]) + tf.get_variable("bias", x.shape[-1:])


def gelu(x: tf.Tensor) -> tf.Tensor:
    return 0.5 * x * (1 + tf.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x * x * x)))


def transformer(tokens: tf.Tensor, past: Cache, config: Config) -> tuple[tf.Tensor, Cache]:
    """The features of tokens that follow those in `past`, and the cache with them added."""
    width, heads = config["n_embd"], config["n_head"]
    batch, count, start = tf.shape(tokens)[0], tf.shape(tokens)[1], tf.shape(past[0][0])[2]
    positions = tf.range(start, start + count)
    future = tf.cast(positions[:, None] < tf.range(start + count), tf.float32)

    x = tf.gather(tf.get_variable("wte/weight", [config["vocab_size"], width]), tokens)
    x += tf.gather(tf.get_variable("wpe/weight", [config["n_positions"], width]), positions)
    present = []
    for block, (past_keys, past_values) in enumerate(past):
        with tf.variable_scope(f"h/{block}"):
            mixed = linear(layer_norm(x, "ln_1", config), "attn/c_attn", 3 * width)
            mixed = tf.transpose(tf.reshape(mixed, [batch, count, 3 * heads, width // heads]), [0, 2, 1, 3])
            queries, keys, values = tf.split(mixed, 3, axis=1)
            keys, values = tf.concat([past_keys, keys], 2), tf.concat([past_values, values], 2)
            present.append((keys, values))
            scores = tf.matmul(queries, keys, transpose_b=True) / np.sqrt(width // heads) - 1e9 * future
            attended = tf.transpose(tf.matmul(tf.nn.softmax(scores), values), [0, 2, 1, 3])
            x += linear(tf.reshape(attended, [batch, count, width]), "attn/c_proj", width)
            hidden = gelu(linear(layer_norm(x, "ln_2", config), "mlp/c_fc", config.get("n_inner") or 4 * width))
            x += linear(hidden, "mlp/c_proj", width)
    return layer_norm(x, "ln_f", config), present


def next_logits(features: tf.Tensor, config: Config) -> tf.Tensor:
    rows = tf.reshape(features, [-1, config["n_embd"]])
    return tf.matmul(rows, tf.get_variable("wte/weight"), transpose_b=True)


def empty_cache(batch: int, config: Config) -> Cache:
    nothing = tf.zeros([batch, config["n_head"], 0, config["n_embd"] // config["n_head"]])
    return [(nothing, nothing)] * int(config["n_layer"])


def generate(prompt: list[int], count: int, temperature: float, config: Config) -> tf.Tensor:
    """Up to `count` more tokens. The first iteration reads the whole prompt, and each later one a single token."""

    def step(unread: tf.Tensor, cache: Cache, written: tf.Tensor) -> tuple[tf.Tensor, Cache, tf.Tensor]:
        features, cache = transformer(unread, cache, config)
        logits = next_logits(features[:, -1], config)
        if temperature > 0:
            token = tf.random.categorical(logits / temperature, 1, tf.int32)
        else:
            token = tf.argmax(logits, 1, output_type=tf.int32)[:, None]
        return token, cache, tf.concat([written, token[0]], 0)

    def unfinished(_unread: tf.Tensor, _cache: Cache, written: tf.Tensor) -> tf.Tensor:
        return (tf.size(written) < count) & tf.reduce_all(tf.not_equal(written, config["eos_token_id"]))

    cache = empty_cache(1, config)
    growing = tf.TensorShape([1, config["n_head"], None, cache[0][0].shape[3]])
    shapes = (tf.TensorShape([1, None]), [(growing, growing)] * len(cache), tf.TensorShape([None]))
    written: tf.Tensor = tf.while_loop(
        unfinished, step, (tf.constant([prompt]), cache, tf.zeros([0], tf.int32)), shapes
    )[2]
    return written


def fine_tune(session: tf.Session, text: list[int], args: argparse.Namespace, config: Config) -> list[float]:
    """Trains on random windows of the text, and gives the loss of each step."""
    length = min(args.window, config["n_positions"], len(text) - 1)
    windows = tf.placeholder(tf.int32, [args.batch, length + 1])
    features, _ = transformer(windows[:, :-1], empty_cache(args.batch, config), config)
    loss = tf.losses.sparse_softmax_cross_entropy(tf.reshape(windows[:, 1:], [-1]), next_logits(features, config))
    optimizer = tf.train.AdamOptimizer(args.learning_rate)
    update = optimizer.minimize(loss, recompute=args.recompute)
    session.run(tf.variables_initializer(optimizer.variables()))

    random, losses = np.random.default_rng(args.seed), []
    for _ in (progress := trange(args.steps, desc="fine-tuning")):
        batch = [text[start : start + length + 1] for start in random.integers(len(text) - length, size=args.batch)]
        losses.append(float(session.run([loss, update], {windows: batch})[0]))
        progress.set_postfix(loss=f"{losses[-1]:.3f}")
    return losses


def locate(model: str) -> Path:
    files = ["config.json", "tokenizer.json", "model.safetensors"]
    return Path(model if Path(model).is_dir() else snapshot_download(model, allow_patterns=files))


def load(session: tf.Session, folder: Path) -> None:
    """The variables have the names of the stored tensors, with slashes for dots."""
    with safe_open(folder / "model.safetensors", "numpy") as stored:
        prefix = "" if "wte.weight" in set(stored.keys()) else "transformer."
        for variable in tf.trainable_variables():
            variable.load(stored.get_tensor(prefix + variable.op.name.replace("/", ".")), session)


def save(session: tf.Session, source: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    weights = session.run({variable.op.name.replace("/", "."): variable for variable in tf.trainable_variables()})
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    for name in [] if folder.samefile(source) else ["config.json", "tokenizer.json"]:
        shutil.copyfile(source / name, folder / name)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prompt", nargs="?", default="")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name on the Hugging Face hub, or a folder")
    parser.add_argument("--tokens", type=int, default=40, help="the most to generate")
    parser.add_argument("--temperature", type=float, default=0, help="0 always takes the likeliest token")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--train", type=Path, metavar="FILE", help="a text to fine-tune on")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--window", type=int, default=128, help="tokens in each training example")
    parser.add_argument("--learning-rate", type=float, default=5e-5)
    parser.add_argument("--recompute", action="store_true", help="train in less memory and more time")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="where to write the model, for --model")
    args = parser.parse_args(argv)

    folder = locate(args.model)
    config = json.loads((folder / "config.json").read_text())
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    prompt = tokenizer.encode(args.prompt).ids or [config["eos_token_id"]]
    if len(prompt) + args.tokens > config["n_positions"]:
        parser.error(f"the prompt has {len(prompt)} tokens, and with --tokens must fit in {config['n_positions']}")
    text = tokenizer.encode(args.train.read_text(encoding="utf-8")).ids if args.train else []
    if args.train and len(text) < 2:
        parser.error(f"{args.train} is too short to train on")

    with tf.Session(graph=tf.Graph()) as session, tf.variable_scope("", reuse=tf.AUTO_REUSE):
        tf.set_random_seed(args.seed)
        continuation = generate(prompt, args.tokens, args.temperature, config)
        load(session, folder)
        if args.train:
            fine_tune(session, text, args, config)
        if args.save:
            save(session, folder, args.save)
        print(tokenizer.decode(prompt + session.run(continuation).tolist()))


if __name__ == "__main__":
    main()
