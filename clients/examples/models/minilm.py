"""Semantic search with sentence-transformers/all-MiniLM-L6-v2, from its own safetensors file.

The weights and the documents' embeddings stay in a session, so a query is one request of a few token ids.
"""

import argparse
from pathlib import Path

import numpy as np
import numpy.typing as npt
import tensord
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS, MOST_TOKENS, TEXTS_AT_ONCE = 6, 256, 64

# `ids` has a row of tokens for each text, and `mask` is true where they are not padding.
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
INPUTS = {"ids": ("int32", [-1, -1]), "mask": ("bool", [-1, -1])}


class Index:
    def __init__(self, session: tensord.Session) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(MODEL)
        session.load(hf_hub_download(MODEL, "model.safetensors"))
        session.run("documents = zeros([0, 384])", store="documents")
        self._embed = session.put_program("embed", EMBED, INPUTS)
        self._add = session.put_program(
            "add", EMBED + "documents = concat([documents, embedding])", INPUTS, store="documents"
        )
        self._search = session.put_program(
            "search", EMBED + "score, row = topk(embedding @ documents.T, best)", {**INPUTS, "best": None}
        )

    def _tokens(self, texts: list[str]) -> dict[str, npt.NDArray[np.generic]]:
        encoded = self._tokenizer(
            texts,
            truncation=True,
            max_length=MOST_TOKENS,
            padding=True,
            pad_to_multiple_of=16,  # so that queries share shapes, and batch
        )
        return {
            "ids": np.array(encoded["input_ids"], np.int32),
            "mask": np.array(encoded["attention_mask"], bool),
        }

    def embed(self, texts: list[str]) -> npt.NDArray[np.float32]:
        return self._embed.run(self._tokens(texts))["embedding"]

    def add(self, texts: list[str]) -> None:
        for first in range(0, len(texts), TEXTS_AT_ONCE):
            self._add.run(self._tokens(texts[first : first + TEXTS_AT_ONCE]))

    def search(self, query: str, best: int) -> list[tuple[float, int]]:
        """The nearest documents: their cosine with the query, and their number in the order of adding."""
        found = self._search.run(self._tokens([query]), best=best)
        return list(zip(found["score"][0].tolist(), found["row"][0].tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("file", type=Path, help="with a document on each line")
    parser.add_argument("query")
    options = parser.parse_args()
    documents = [line for line in options.file.read_text("utf-8-sig").splitlines() if line.strip()]
    with tensord.Client(options.url).session() as session:
        index = Index(session)
        index.add(documents)
        for score, row in index.search(options.query, min(3, len(documents))):
            print(f"{score:.3f}  {documents[row]}")


if __name__ == "__main__":
    main()
