"""A decoder of Llama-3.2-1B's shapes in bfloat16: its program, random weights, reference and rival.

The weights have the names that they have in its safetensors file. Each user has a session, with a cache of
keys and values that every request appends to.
"""

import math
from dataclasses import dataclass

import numpy as np
from daemon import Client

BASE = "llm"
HEAD, ROTARY_BASE = 64, 500_000.0

MODEL = """
def rotate(x, c, s):
    return x * c + concat([-x[..., 32:], x[..., :32]], -1) * s

def layer(x, w, cache, c, s):
    h = rms_norm(x, w.input_layernorm.weight, 1e-5)
    a = w.self_attn
    q, k, v = [(h @ p.weight.T).reshape(1, -1, 64) for p in (a.q_proj, a.k_proj, a.v_proj)]
    cache.k = concat([cache.k, rotate(k, c, s)])
    cache.v = concat([cache.v, v])
    mixed = attention(*[t.transpose(1, 0, 2) for t in (rotate(q, c, s), cache.k, cache.v)])
    x += mixed.reshape(x.shape) @ a.o_proj.weight.T
    h = rms_norm(x, w.post_attention_layernorm.weight, 1e-5)
    return x + (silu(h @ w.mlp.gate_proj.weight.T) * (h @ w.mlp.up_proj.weight.T)) @ w.mlp.down_proj.weight.T

def choose(ids):
    x = model.embed_tokens.weight[ids]
    angle = len(cache[0].k) * 500000.0 ** (arange(32) / -32)
    angle = concat([angle, angle])
    c, s = astype(cos(angle), "bfloat16"), astype(sin(angle), "bfloat16")
    for w, own in zip(model.layers, cache):
        x = layer(x, w, own, c, s)
    return argmax(rms_norm(x, model.norm.weight, 1e-5) @ model.embed_tokens.weight.T)
"""
STEP = """
token = choose(ids)
"""
GENERATE = """
for _ in range(count):
    token = choose(ids)
    yield token
    ids = token[None]
"""


@dataclass
class Decoder:
    layers: int = 16
    heads: int = 32
    key_heads: int = 8
    words: int = 128256

    @property
    def cache(self) -> list[str]:
        return [f"cache.{n}.{part}" for n in range(self.layers) for part in "kv"]

    @property
    def shapes(self) -> dict[str, list[int]]:
        width, keys = self.heads * HEAD, self.key_heads * HEAD
        parts = {
            "input_layernorm": [width],
            "self_attn.q_proj": [width, width],
            "self_attn.k_proj": [keys, width],
            "self_attn.v_proj": [keys, width],
            "self_attn.o_proj": [width, width],
            "post_attention_layernorm": [width],
            "mlp.gate_proj": [4 * width, width],
            "mlp.up_proj": [4 * width, width],
            "mlp.down_proj": [width, 4 * width],
        }
        layers = {f"layers.{n}.{name}": shape for n in range(self.layers) for name, shape in parts.items()}
        modules = {"embed_tokens": [self.words, width], **layers, "norm": [width]}
        return {f"model.{name}.weight": shape for name, shape in modules.items()}

    def install(self, address: str) -> None:
        with Client(address, f"/v1/sessions/{BASE}") as base:
            base.request("PUT", base.session)
            for seed, (name, shape) in enumerate(self.shapes.items()):
                values = f"random_normal({shape}, {seed}) * {shape[-1] ** -0.5} + {int(len(shape) == 1)}"
                base.store(**{name: f"astype({values}, 'bfloat16')"})
            ids = {"ids": {"dtype": "int64", "shape": [1]}}
            for name, text, inputs in ("step", STEP, ids), ("generate", GENERATE, ids | {"count": {}}):
                program = {
                    "program": MODEL + text,
                    "inputs": inputs,
                    "store": ["cache.*"],
                    "outputs": ["token"],
                }
                base.json("PUT", f"{base.session}/programs/{name}", program)

    def admit(self, user: Client, known: int) -> None:
        """Gives the user a session on the base, with random keys and values for so many positions.

        The last comes by a step, since a real cache has been appended to, which gives it spare room.
        """
        user.json("PUT", user.session, {"base": BASE})
        shape = f"[known, {self.key_heads}, {HEAD}]"
        lines = [
            f"{name} = random_normal({shape}, known, {n}, 'bfloat16')" for n, name in enumerate(self.cache)
        ]
        user.run(lines, inputs={"known": known - 1}, store=self.cache)
        user.json("POST", f"{user.session}/programs/step/run", {"inputs": {"ids": [0]}})

    def verify(self, users: list[Client], histories: list[list[int]], lengths: list[int]) -> None:
        """Does each user's last step again in float32, and compares its token and its rows of the cache."""

        def weight(name):
            return users[0].fetch(f"astype(model.{name}.weight, 'float32')")

        def norm(x, name):
            return x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * weight(name)

        def rotate(x, position):
            turned = (x[:, :32] + 1j * x[:, 32:]) * np.exp(
                1j * position / ROTARY_BASE ** (np.arange(32) / 32)
            )
            return np.hstack([turned.real, turned.imag])

        def attend(user, length, n, q, k, v):
            keys, values = (user.fetch(f"astype(cache.{n}.{part}, 'float32')") for part in "kv")
            for cache, row in (keys, rotate(k, length - 1)), (values, v):
                assert len(cache) == length, f"{user.session} has {len(cache)} positions, not {length}"
                error = np.linalg.norm(cache[-1] - row) / np.linalg.norm(row)
                assert error < 0.05, f"{user.session} has an error of {error:.2g} in layer {n}"
            grouped = rotate(q, length - 1).reshape(self.key_heads, -1, HEAD)
            shares = np.exp(grouped @ keys.transpose(1, 2, 0) / math.sqrt(HEAD))
            return (shares / shares.sum(2, keepdims=True) @ values.swapaxes(0, 1)).ravel()

        table = weight("embed_tokens")
        x = table[[history[-2] for history in histories]]
        for n in range(self.layers):
            h = norm(x, f"layers.{n}.input_layernorm")
            qkv = ((h @ weight(f"layers.{n}.self_attn.{p}_proj").T).reshape(len(x), -1, HEAD) for p in "qkv")
            a = [
                attend(user, length, n, *own) for user, length, *own in zip(users, lengths, *qkv, strict=True)
            ]
            x += np.float32(a) @ weight(f"layers.{n}.self_attn.o_proj").T
            h = norm(x, f"layers.{n}.post_attention_layernorm")
            gate, up = (h @ weight(f"layers.{n}.mlp.{p}_proj").T for p in ("gate", "up"))
            x += gate / (1 + np.exp(-gate)) * up @ weight(f"layers.{n}.mlp.down_proj").T
        for logits, history in zip(norm(x, "norm") @ table.T, histories, strict=True):
            assert logits.max() - logits[history[-1]] < 0.2 * logits.std(), (
                f"{history[-1]} is no likely token"
            )

    def reading_seconds(self) -> float:
        """Of the weights, at the rate of PyTorch's copy."""
        import rival_side
        import torch

        source = torch.randn(sum(map(math.prod, self.shapes.values())), dtype=torch.bfloat16, device="cuda")
        copy = torch.empty_like(source)
        return rival_side.seconds(lambda: copy.copy_(source), "cuda") / 2

    def rival_seconds(self, users: int, known: int) -> float:
        """Of a step for all users at once, whose caches have one length."""
        import rival_side
        import torch
        from torch.nn import functional

        def normal(*shape):
            return torch.randn(shape, dtype=torch.bfloat16, device="cuda") * shape[-1] ** -0.5

        w = {name[len("model.") : -len(".weight")]: normal(*shape) for name, shape in self.shapes.items()}
        cache = {name: normal(users, self.key_heads, known + 1, HEAD) for name in self.cache}
        ids, c, s = torch.randint(self.words, [users], device="cuda"), normal(HEAD), normal(HEAD)

        def norm(x, name):
            return functional.rms_norm(x, x.shape[1:], w[name], 1e-5)

        def rotate(x):
            return x * c + torch.cat([-x[..., 32:], x[..., :32]], -1) * s

        def step():
            x = w["embed_tokens"][ids]
            for n in range(self.layers):
                h = norm(x, f"layers.{n}.input_layernorm")
                q, k, v = (
                    (h @ w[f"layers.{n}.self_attn.{p}_proj"].T).view(users, -1, 1, HEAD) for p in "qkv"
                )
                keys, values = cache[f"cache.{n}.k"], cache[f"cache.{n}.v"]
                keys[:, :, known:], values[:, :, known:] = rotate(k), v
                a = functional.scaled_dot_product_attention(rotate(q), keys, values, enable_gqa=True)
                x = x + a.reshape(x.shape) @ w[f"layers.{n}.self_attn.o_proj"].T
                h = norm(x, f"layers.{n}.post_attention_layernorm")
                gate, up = (h @ w[f"layers.{n}.mlp.{p}_proj"].T for p in ("gate", "up"))
                x = x + (functional.silu(gate) * up) @ w[f"layers.{n}.mlp.down_proj"].T
            return (norm(x, "norm") @ w["embed_tokens"].T).argmax(1)

        return rival_side.seconds(rival_side.captured(step), "cuda")
