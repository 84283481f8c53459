"""A chat with HuggingFaceTB/SmolLM2-135M-Instruct, from its own safetensors file. The model is smollm.txt.

The weights stay in one session, which is the base of a session for each user. That holds the conversation, as
a cache of keys and values. A turn is one request, which sends the new tokens and streams the answer's back.
"""

import argparse
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import tensord
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
START, END = "<|im_start|>", "<|im_end|>"
EMPTY_CACHE = """
for n in range(len(model.layers)):
    cache[n].k = zeros([0, 3, 64])
    cache[n].v = zeros([0, 3, 64])
"""


def prepare(model: tensord.Session) -> None:
    """Adds what users inherit besides the weights: an empty cache, and the program."""
    model.run(EMPTY_CACHE, store="cache.*")
    inputs = {"ids": ("int64", [-1]), "most": None, "temperature": None, "seed": None}
    model.put_program("answer", Path(__file__).with_suffix(".txt").read_text(), inputs, store="cache.*")


class Chat:
    def __init__(self, user: tensord.Session) -> None:
        self.tokenizer = Tokenizer.from_pretrained(MODEL)
        self._program = user.program("answer")
        self._unread = self._encode(f"{START}system\n{SYSTEM}")  # said, but not yet in the cache

    def _encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text).ids)

    def answer(self, message: str, most: int, temperature: float, seed: int) -> Iterator[int]:
        """The answer's tokens. Take them all before the next message."""
        ids = self._unread + self._encode(f"{END}\n{START}user\n{message}{END}\n{START}assistant\n")
        last = []
        with self._program.stream(ids=ids, most=most, temperature=temperature, seed=seed) as stream:
            for part in stream:
                last = [int(part["token"])]
                yield last[0]
        self._unread = [] if last == self._encode(END) else last


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--base", metavar="SESSION", help="keeps the model there, for other chats to share")
    parser.add_argument("--tokens", type=int, default=200, help="the most in an answer")
    parser.add_argument("--temperature", type=float, default=0.4, help="0 always takes the likeliest token")
    parser.add_argument("--seed", type=int, default=random.getrandbits(32))
    options = parser.parse_args()
    if options.tokens < 1 or options.temperature < 0:
        parser.error("an answer needs a token, and the temperature cannot be negative")
    client = tensord.Client(options.url)
    with client.session(options.base) as model, client.session(base=model) as user:
        if "answer" not in model.programs():
            model.load(hf_hub_download(MODEL, "model.safetensors"), dtype="float32")
            prepare(model)
        chat = Chat(user)
        print("Type a message on each line, and Ctrl-D to end.", file=sys.stderr)
        for line in sys.stdin:
            text = DecodeStream(skip_special_tokens=True)  # a character may take several tokens
            for token in chat.answer(line.strip(), options.tokens, options.temperature, options.seed):
                print(text.step(chat.tokenizer, token) or "", end="", flush=True)
            print()


if __name__ == "__main__":
    main()
