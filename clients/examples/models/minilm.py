"""Semantic search with sentence-transformers/all-MiniLM-L6-v2, from its own safetensors file.

The model is minilm.txt. It stays with the weights in one session, which is the base of a session for each
index. A request is one text's token ids, and the daemon batches the requests that come together, though their
lengths differ.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import numpy.typing as npt
import tensord
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MOST_TOKENS, TEXTS_AT_ONCE = 256, 32
SEARCH = 'score, row = topk(documents @ call("embed", ids=ids), best)'
INPUTS = {"ids": ("int32", [-1])}


def prepare(model: tensord.Session) -> None:
    """Adds what indexes inherit besides the weights: no documents, and the programs."""
    model.run("documents = zeros([0, 384])", store="documents")
    model.put_program("embed", Path(__file__).with_suffix(".txt").read_text(), INPUTS)
    model.put_program("search", SEARCH, {**INPUTS, "best": None})


class Index:
    def __init__(self, session: tensord.Session) -> None:
        self._session = session
        self._tokenizer = AutoTokenizer.from_pretrained(MODEL)

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, truncation=True, max_length=MOST_TOKENS))

    def embed(self, texts: list[str]) -> npt.NDArray[np.float32]:
        program = self._session.program("embed")
        with ThreadPoolExecutor(TEXTS_AT_ONCE) as pool:
            rows = pool.map(lambda ids: program.run(ids=ids)["embedding"], map(self._tokens, texts))
            return np.array(list(rows), np.float32).reshape(-1, 384)

    def add(self, texts: list[str]) -> None:
        self._session.run("documents = concat([documents, rows])", rows=self.embed(texts), store="documents")

    def search(self, query: str, best: int) -> list[tuple[float, int]]:
        """The nearest documents: their cosine with the query, and their number in the order of adding."""
        found = self._session.program("search").run(ids=self._tokens(query), best=best)
        return list(zip(found["score"].tolist(), found["row"].tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("file", type=Path, help="with a document on each line")
    parser.add_argument("query")
    options = parser.parse_args()
    documents = [line for line in options.file.read_text("utf-8-sig").splitlines() if line.strip()]
    client = tensord.Client(options.url)
    with client.session() as model, client.session(base=model) as session:
        model.load(hf_hub_download(MODEL, "model.safetensors"))
        prepare(model)
        index = Index(session)
        index.add(documents)
        for score, row in index.search(options.query, min(3, len(documents))):
            print(f"{score:.3f}  {documents[row]}")


if __name__ == "__main__":
    main()
