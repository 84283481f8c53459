"""Greedy decoding with distilbert/distilgpt2, from its own safetensors file.

The weights and the cache of keys and values stay in a session, so a step sends one token and gets one back.
The cache has its full length from the start. All steps then have the same shapes, and so the same plan.
"""

import argparse
from collections.abc import Iterator

import tensord
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer

MODEL = "distilbert/distilgpt2"
LAYERS, MOST_TOKENS = 6, 1024
CACHE = [f"{part}{n}" for n in range(LAYERS) for part in ("keys", "values")]

# `ids` are the new tokens, and `known` is how many the cache holds already.
START = """
new = ids.shape[0]
positions = known + arange(new)
visible = arange(keys0.shape[1]) <= positions[:, None]
x = transformer.wte.weight[ids] + transformer.wpe.weight[positions]
"""
LAYER = """
qkv = layer_norm(x, L.ln_1.weight, L.ln_1.bias) @ L.attn.c_attn.weight + L.attn.c_attn.bias
qkv = qkv.reshape(new, 3, 12, 64).transpose(1, 2, 0, 3)
keys{n} = index_copy(keys{n}, positions, qkv[1], axis=1)
values{n} = index_copy(values{n}, positions, qkv[2], axis=1)
a = softmax(where(visible, qkv[0] @ keys{n}.mT / 8, -inf)) @ values{n}
x += a.transpose(1, 0, 2).reshape(x.shape) @ L.attn.c_proj.weight + L.attn.c_proj.bias
h = gelu(layer_norm(x, L.ln_2.weight, L.ln_2.bias) @ L.mlp.c_fc.weight + L.mlp.c_fc.bias, "tanh")
x += h @ L.mlp.c_proj.weight + L.mlp.c_proj.bias
"""
CHOOSE = """
token = argmax(transformer.wte.weight @ layer_norm(x[-1], transformer.ln_f.weight, transformer.ln_f.bias))
"""
STEP = START + "".join(LAYER.format(n=n).replace("L.", f"transformer.h.{n}.") for n in range(LAYERS)) + CHOOSE


def generate(session: tensord.Session, prompt: list[int], count: int) -> Iterator[int]:
    """The next `count` tokens, given a session with the weights."""
    step = session.put_program("step", STEP, {"ids": ("int32", [-1]), "known": None}, store=CACHE)
    empty = "\n".join(f"{name} = zeros([12, length, 64])" for name in CACHE)
    session.run(empty, length=len(prompt) + count, store=CACHE)
    ids, known = prompt, 0
    for _ in range(count):
        token = int(step.run(ids=ids, known=known)["token"])
        yield token
        ids, known = [token], known + len(ids)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=50)
    options = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    prompt = tokenizer.encode(options.prompt)
    if not prompt or len(prompt) + options.tokens > MOST_TOKENS:
        parser.error(f"the model needs a prompt, and holds at most {MOST_TOKENS} tokens with the new ones")
    with tensord.Client(options.url).session() as session:
        session.load(hf_hub_download(MODEL, "model.safetensors"))
        print(
            tokenizer.decode([*prompt, *generate(session, prompt, options.tokens)], skip_special_tokens=True)
        )


if __name__ == "__main__":
    main()
