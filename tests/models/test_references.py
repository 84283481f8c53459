"""The two language models, with their published weights, against sentence-transformers and transformers."""

import sys
import tempfile
from pathlib import Path

import gpt2
import harness
import minilm
import numpy as np
import tensord
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForCausalLM, AutoTokenizer

DOCUMENTS = [
    "The cat sleeps on the warm windowsill.",
    "Interest rates rose by half a point in March.",
    "Knead the dough for ten minutes, then let it rise.",
    "Ünïcödé, 中文 and emoji 🙂 are tokens too",
    "word " * 400,
    "",
]
PROMPTS = ["The lighthouse keeper opened the door and", "In 1969,"]


class References(harness.DaemonTest):
    def test_embeddings_are_within_1e_4(self):
        reference = SentenceTransformer(minilm.MODEL, device="cpu")
        with tensord.Client(self.url).session() as session:
            index = minilm.Index(session)
            for texts in (DOCUMENTS, DOCUMENTS[:1]):
                error = np.abs(index.embed(texts) - reference.encode(texts)).max()
                print(f"the greatest difference over {len(texts)} texts is {error:.1e}")
                self.assertLess(error, 1e-4)

    def test_search_finds_by_meaning(self):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "documents.txt")
            file.write_text("\n".join(DOCUMENTS * 20))
            found = self.output_of(sys.executable, minilm.__file__, self.url, file, "How do I bake bread?")
        self.assertEqual([line.split(maxsplit=1)[1] for line in found.splitlines()], [DOCUMENTS[2]] * 3)

    def test_greedy_decoding_gives_the_same_50_tokens(self):
        tokenizer = AutoTokenizer.from_pretrained(gpt2.MODEL)
        reference = AutoModelForCausalLM.from_pretrained(gpt2.MODEL)
        reference.generation_config.eos_token_id = None
        with tensord.Client(self.url).session() as session:
            session.load(gpt2.hf_hub_download(gpt2.MODEL, "model.safetensors"))
            for prompt in PROMPTS:
                encoded = tokenizer(prompt, return_tensors="pt")
                ids = encoded["input_ids"][0].tolist()
                wanted = reference.generate(**encoded, max_new_tokens=50, do_sample=False)[0].tolist()
                self.assertEqual([*ids, *gpt2.generate(session, ids, 50)], wanted)
                printed = self.output_of(sys.executable, gpt2.__file__, self.url, prompt)
                self.assertEqual(printed, tokenizer.decode(wanted, skip_special_tokens=True) + "\n")


if __name__ == "__main__":
    harness.main()
