"""Greedy decoding with distilbert/distilgpt2, from its own safetensors file.

The weights stay in one session, which is the base of a session for each prompt. That holds a cache of keys
and values, so a step sends one token and gets one back. The daemon runs all the prompts' steps as one batch.
"""

import argparse
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import tensord
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer

MODEL = "distilbert/distilgpt2"
LAYERS, MOST_TOKENS = 6, 1024
CACHE = [f"{part}{n}" for n in range(LAYERS) for part in ("keys", "values")]

# `ids` are the new tokens. A cache is [tokens, heads, width], since only its first axis can grow in place.
START = """
new = ids.shape[0]
x = transformer.wte.weight[ids] + transformer.wpe.weight[keys0.shape[0] + arange(new)]
"""
LAYER = """
qkv = layer_norm(x, L.ln_1.weight, L.ln_1.bias) @ L.attn.c_attn.weight + L.attn.c_attn.bias
qkv = qkv.reshape(new, 3, 12, 64)
keys{n} = concat([keys{n}, qkv[:, 1]])
values{n} = concat([values{n}, qkv[:, 2]])
q = qkv[:, 0].transpose(1, 0, 2)
a = attention(q, keys{n}.transpose(1, 0, 2), values{n}.transpose(1, 0, 2), causal=True)
x += a.transpose(1, 0, 2).reshape(x.shape) @ L.attn.c_proj.weight + L.attn.c_proj.bias
h = gelu(layer_norm(x, L.ln_2.weight, L.ln_2.bias) @ L.mlp.c_fc.weight + L.mlp.c_fc.bias, "tanh")
x += h @ L.mlp.c_proj.weight + L.mlp.c_proj.bias
"""
CHOOSE = """
token = argmax(transformer.wte.weight @ layer_norm(x[-1], transformer.ln_f.weight, transformer.ln_f.bias))
"""
STEP = START + "".join(LAYER.format(n=n).replace("L.", f"transformer.h.{n}.") for n in range(LAYERS)) + CHOOSE


def prepare(model: tensord.Session) -> None:
    """Adds what users inherit besides the weights: an empty cache, and the program."""
    model.run("\n".join(f"{name} = zeros([0, 12, 64])" for name in CACHE), store=CACHE)
    model.put_program("step", STEP, {"ids": ("int32", [-1])}, store=CACHE)


def generate(user: tensord.Session, ids: list[int], count: int) -> Iterator[int]:
    """The `count` tokens that follow the session's cache and then `ids`."""
    step = user.program("step")
    for _ in range(count):
        ids = [int(step.run(ids=ids)["token"])]
        yield ids[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("prompts", nargs="+", metavar="prompt")
    parser.add_argument("--tokens", type=int, default=50)
    options = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    prompts = [tokenizer.encode(prompt) for prompt in options.prompts]
    if not all(0 < len(prompt) <= MOST_TOKENS - options.tokens for prompt in prompts):
        parser.error(f"the model needs a prompt, and holds at most {MOST_TOKENS} tokens with the new ones")
    client = tensord.Client(options.url)

    def complete(prompt: list[int]) -> list[int]:
        with client.session(base=model) as user:
            return [*prompt, *generate(user, prompt, options.tokens)]

    with client.session() as model, ThreadPoolExecutor(len(prompts)) as users:
        model.load(hf_hub_download(MODEL, "model.safetensors"))
        prepare(model)
        for tokens in users.map(complete, prompts):
            print(tokenizer.decode(tokens, skip_special_tokens=True))


if __name__ == "__main__":
    main()
