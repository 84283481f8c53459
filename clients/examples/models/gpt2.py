"""Greedy decoding with distilbert/distilgpt2, from its own safetensors file. The model is gpt2.txt.

The weights stay in one session, which is the base of a session for each prompt. That holds a cache of keys
and values, so a step sends one token and gets one back. The daemon runs all the prompts' steps as one batch.
"""

import argparse
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tensord
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer

MODEL = "distilbert/distilgpt2"
MOST_TOKENS = 1024
EMPTY_CACHE = """
for n in range(len(transformer.h)):
    cache[n].k = zeros([0, 12, 64])
    cache[n].v = zeros([0, 12, 64])
"""


def prepare(model: tensord.Session) -> None:
    """Adds what users inherit besides the weights: an empty cache, and the program."""
    model.run(EMPTY_CACHE, store="cache.*")
    step = Path(__file__).with_suffix(".txt").read_text()
    model.put_program("step", step, {"ids": ("int32", [-1])}, store="cache.*")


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
