"""A text encoder of MiniLM's shapes in float16: its program, random weights, reference and rival.

The program is as a user first writes it, with attention spelt out and a mask for an input.
"""

import math

import numpy as np
from daemon import SESSION, Client
from load import Workload

LAYERS, WIDTH, HEADS, WORDS = 6, 384, 12, 30522

START = """
texts, length = ids.shape
x = (embeddings.word_embeddings.weight[ids] + embeddings.token_type_embeddings.weight[0]
     + embeddings.position_embeddings.weight[:length])
x = layer_norm(x, embeddings.LayerNorm.weight, embeddings.LayerNorm.bias, 1e-12)
heads = (texts, length, 12, 32)
"""
LAYER = """
q = (x @ L.attention.self.query.weight.T + L.attention.self.query.bias).reshape(heads).transpose(0, 2, 1, 3)
k = (x @ L.attention.self.key.weight.T + L.attention.self.key.bias).reshape(heads).transpose(0, 2, 3, 1)
v = (x @ L.attention.self.value.weight.T + L.attention.self.value.bias).reshape(heads).transpose(0, 2, 1, 3)
a = (softmax(where(mask[:, None, None], q @ k / sqrt(32), -inf)) @ v).transpose(0, 2, 1, 3).reshape(x.shape)
x += a @ L.attention.output.dense.weight.T + L.attention.output.dense.bias
x = layer_norm(x, L.attention.output.LayerNorm.weight, L.attention.output.LayerNorm.bias, 1e-12)
h = gelu(x @ L.intermediate.dense.weight.T + L.intermediate.dense.bias)
x += h @ L.output.dense.weight.T + L.output.dense.bias
x = layer_norm(x, L.output.LayerNorm.weight, L.output.LayerNorm.bias, 1e-12)
"""
POOL = """
total = sum(where(mask[..., None], x, 0), 1)
embedding = total / norm(total, axis=1, keepdims=True)
"""
EMBED = START + "".join(LAYER.replace("L.", f"encoder.layer.{n}.") for n in range(LAYERS)) + POOL
INPUTS = {"ids": {"dtype": "int32", "shape": [-1, -1]}, "mask": {"dtype": "bool", "shape": [-1, -1]}}
PATH = f"{SESSION}/programs/embed/run"

Weights = dict[str, np.ndarray]


def weight_shapes() -> dict[str, list[int]]:
    tables = {"word": WORDS, "token_type": 2, "position": 512}
    shapes = {f"embeddings.{name}_embeddings.weight": [rows, WIDTH] for name, rows in tables.items()}
    parts = {
        **{f"attention.self.{name}": [WIDTH, WIDTH] for name in ("query", "key", "value")},
        "attention.output.dense": [WIDTH, WIDTH],
        "attention.output.LayerNorm": [WIDTH],
        "intermediate.dense": [4 * WIDTH, WIDTH],
        "output.dense": [WIDTH, 4 * WIDTH],
        "output.LayerNorm": [WIDTH],
    }
    layers = {f"encoder.layer.{n}.{name}": shape for n in range(LAYERS) for name, shape in parts.items()}
    for name, shape in {"embeddings.LayerNorm": [WIDTH], **layers}.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes


def install(client: Client) -> Weights:
    """Makes the weights on the device, stores the program, and returns the weights in float32."""
    weights = {}
    for seed, (name, shape) in enumerate(weight_shapes().items()):
        mean = int(name.endswith("LayerNorm.weight"))
        client.store(**{name: f"astype(random_normal({shape}, {seed}) / 32 + {mean}, 'float16')"})
        weights[name] = client.fetch(name).astype(np.float32)
    program = {"program": EMBED, "inputs": INPUTS, "outputs": ["embedding"]}
    client.json("PUT", f"{SESSION}/programs/embed", program)
    return weights


def reference(weights: Weights, ids: np.ndarray) -> np.ndarray:
    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        standard = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return standard * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "token_type": 0, "position": slice(len(ids))}
    x = norm(sum(weights[f"embeddings.{t}_embeddings.weight"][at] for t, at in rows.items()), "embeddings")
    for layer in (f"encoder.layer.{n}" for n in range(LAYERS)):
        q, k, v = (
            dense(x, f"{layer}.attention.self.{name}").reshape(len(x), HEADS, -1).swapaxes(0, 1)
            for name in ("query", "key", "value")
        )
        shares = np.exp(q @ k.mT / math.sqrt(WIDTH / HEADS))
        a = (shares / shares.sum(2, keepdims=True) @ v).swapaxes(0, 1).reshape(x.shape)
        x = norm(x + dense(a, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        h = dense(x, f"{layer}.intermediate.dense")
        h *= (1 + np.tanh(0.79788456 * (h + 0.044715 * h * h * h))) / 2  # gelu, to float16's precision
        x = norm(x + dense(h, f"{layer}.output.dense"), f"{layer}.output")
    return x.sum(0) / np.linalg.norm(x.sum(0))


class Texts(Workload):
    """A request for each length, with no padding.

    Replies are kept until `verify`, since the reference would take cores from the daemon.
    """

    def __init__(self, weights: Weights, lengths: list[int]) -> None:
        random = np.random.default_rng(0)
        self.weights, self.replies = weights, {}
        self.ids = [random.integers(0, WORDS, length) for length in lengths]
        bodies = [{"inputs": {"ids": [ids.tolist()], "mask": [[True] * len(ids)]}} for ids in self.ids]
        super().__init__(PATH, bodies, self.replies.__setitem__)

    def verify(self, samples: int = 8) -> None:
        numbers = sorted(self.replies)
        for number in numbers[:: math.ceil(len(numbers) / samples)]:
            got, wanted = (
                self.replies[number]["embedding"]["data"][0],
                reference(self.weights, self.ids[number]),
            )
            assert np.linalg.norm(got - wanted) < 5e-3, f"a text of {len(self.ids[number])} tokens is wrong"


def rival_seconds(weights: Weights, texts: int, length: int) -> float:
    import rival_side
    import torch
    from torch.nn import functional

    w = {name: torch.from_numpy(array).cuda().half() for name, array in weights.items()}
    ids = torch.randint(WORDS, (texts, length), device="cuda")

    def dense(x, name):
        return functional.linear(x, w[f"{name}.weight"], w[f"{name}.bias"])

    def norm(x, name):
        gain, shift = w[f"{name}.LayerNorm.weight"], w[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(x, [WIDTH], gain, shift, 1e-12)

    def embed():
        rows = {"word": ids, "token_type": 0, "position": slice(length)}
        word, kind, position = (w[f"embeddings.{t}_embeddings.weight"][at] for t, at in rows.items())
        x = norm(word + kind + position, "embeddings")
        for layer in (f"encoder.layer.{n}" for n in range(LAYERS)):
            q, k, v = (
                dense(x, f"{layer}.attention.self.{name}").view(texts, length, HEADS, -1).transpose(1, 2)
                for name in ("query", "key", "value")
            )
            a = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(x.shape)
            x = norm(x + dense(a, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
            h = functional.gelu(dense(x, f"{layer}.intermediate.dense"))
            x = norm(x + dense(h, f"{layer}.output.dense"), f"{layer}.output")
        return functional.normalize(x.sum(1))

    return rival_side.seconds(rival_side.captured(embed), "cuda")
