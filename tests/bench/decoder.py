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

START = """
x = model.embed_tokens.weight[ids]
angle = k0.shape[0] * 500000.0 ** (arange(32) / -32)
c = astype(cos(concat([angle, angle])), "bfloat16")
s = astype(sin(concat([angle, angle])), "bfloat16")
"""
LAYER = """
h = rms_norm(x, L.input_layernorm.weight, 1e-5)
q = (h @ L.self_attn.q_proj.weight.T).reshape(1, -1, 64)
k = (h @ L.self_attn.k_proj.weight.T).reshape(1, -1, 64)
v = (h @ L.self_attn.v_proj.weight.T).reshape(1, -1, 64)
q = q * c + concat([-q[..., 32:], q[..., :32]], -1) * s
k = k * c + concat([-k[..., 32:], k[..., :32]], -1) * s
k{n} = concat([k{n}, k])
v{n} = concat([v{n}, v])
a = attention(q.transpose(1, 0, 2), k{n}.transpose(1, 0, 2), v{n}.transpose(1, 0, 2))
x += a.reshape(x.shape) @ L.self_attn.o_proj.weight.T
h = rms_norm(x, L.post_attention_layernorm.weight, 1e-5)
x += (silu(h @ L.mlp.gate_proj.weight.T) * (h @ L.mlp.up_proj.weight.T)) @ L.mlp.down_proj.weight.T
"""
CHOOSE = """
token = argmax(rms_norm(x, model.norm.weight, 1e-5) @ model.embed_tokens.weight.T)
"""


@dataclass
class Decoder:
    layers: int = 16
    heads: int = 32
    key_heads: int = 8
    words: int = 128256

    @property
    def cache(self) -> list[str]:
        return [f"{part}{n}" for n in range(self.layers) for part in "kv"]

    @property
    def program(self) -> str:
        layers = (LAYER.format(n=n).replace("L.", f"model.layers.{n}.") for n in range(self.layers))
        return START + "".join(layers) + CHOOSE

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
            inputs = {"ids": {"dtype": "int32", "shape": [1]}}
            step = {"program": self.program, "inputs": inputs, "store": self.cache, "outputs": ["token"]}
            base.json("PUT", f"{base.session}/programs/step", step)

    def admit(self, user: Client, known: int) -> None:
        """Gives the user a session on the base, with random keys and values for so many positions."""
        user.json("PUT", user.session, {"base": BASE})
        shape = f"[known, {self.key_heads}, {HEAD}]"
        lines = [
            f"{name} = random_normal({shape}, known, {n}, 'bfloat16')" for n, name in enumerate(self.cache)
        ]
        user.run(lines, inputs={"known": known}, store=self.cache)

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
            keys, values = (user.fetch(f"astype({part}{n}, 'float32')") for part in "kv")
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
                keys, values = cache[f"k{n}"], cache[f"v{n}"]
                keys[:, :, known:], values[:, :, known:] = rotate(k), v
                a = functional.scaled_dot_product_attention(rotate(q), keys, values, enable_gqa=True)
                x = x + a.reshape(x.shape) @ w[f"layers.{n}.self_attn.o_proj"].T
                h = norm(x, f"layers.{n}.post_attention_layernorm")
                gate, up = (h @ w[f"layers.{n}.mlp.{p}_proj"].T for p in ("gate", "up"))
                x = x + (functional.silu(gate) * up) @ w[f"layers.{n}.mlp.down_proj"].T
            return (norm(x, "norm") @ w["embed_tokens"].T).argmax(1)

        return rival_side.seconds(rival_side.captured(step), "cuda")
