"""The language models, with their published weights, against sentence-transformers and transformers."""

import contextlib
import re
import subprocess
import sys
import tempfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gpt2
import harness
import minilm
import numpy as np
import smollm
import tensord
import torch
from huggingface_hub import hf_hub_download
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
PROMPTS = ["The lighthouse keeper opened the door and", "The lighthouse keeper was", "In 1969,", "Rain"]
CHATS = [
    ["What is the capital of France? Answer in one word.", "And of Italy?"],
    ["Write a long story about a lighthouse.", "Now in French: café ☕", "Thank you"],
    ["Hello"],
]


class References(harness.DaemonTest):
    def metric(self, name):
        with urllib.request.urlopen(f"{self.url}/metrics") as reply:
            return float(re.search(rf"^tensord_{name} (.*)", reply.read().decode(), re.MULTILINE)[1])

    @contextlib.contextmanager
    def batched_with_few_plans(self, lengths):
        names = "batch_size_sum", "batch_size_count", "plan_cache_misses_total"
        before = [self.metric(name) for name in names]
        yield
        requests, batches, plans = (self.metric(name) - was for name, was in zip(names, before, strict=True))
        print(
            f"{requests:.0f} requests of {lengths} lengths took {batches:.0f} batches and {plans:.0f} plans"
        )
        self.assertLess(batches, requests)
        self.assertLess(plans, lengths / 4)

    def base_for(self, example):
        model = self.enterContext(self.client.session())
        model.load(hf_hub_download(example.MODEL, "model.safetensors"), dtype="float32")
        example.prepare(model)
        return model

    def setUp(self):
        self.client = self.enterContext(tensord.Client(self.url))

    def test_embeddings_are_within_1e_4(self):
        reference = SentenceTransformer(minilm.MODEL, device="cpu")
        texts = DOCUMENTS + ["more " * count for count in range(1, 100)] + ["Yes", "No, thanks"] * 32
        with self.client.session(base=self.base_for(minilm)) as session:
            index = minilm.Index(session)
            with self.batched_with_few_plans(100):
                error = np.abs(index.embed(texts) - reference.encode(texts)).max()
        print(f"the greatest difference is {error:.1e}")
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
        encoded = [tokenizer(prompt, return_tensors="pt") for prompt in PROMPTS]
        wanted = [
            reference.generate(**one, max_new_tokens=50, do_sample=False)[0].tolist() for one in encoded
        ]
        model = self.base_for(gpt2)

        def complete(prompt, base=model, known=0):
            ids = tokenizer.encode(prompt)
            with self.client.session(base=base) as user:
                return [*ids, *gpt2.generate(user, ids[known:], 50)]

        with self.batched_with_few_plans(50), ThreadPoolExecutor(len(PROMPTS)) as users:
            self.assertEqual(list(users.map(complete, PROMPTS)), wanted)
        with self.client.session(base=model) as shared:
            shared.program("step").run(ids=wanted[0][:3])
            self.assertEqual([complete(prompt, shared, 3) for prompt in PROMPTS[:2]], wanted[:2])
        printed = self.output_of(sys.executable, gpt2.__file__, self.url, *PROMPTS)
        self.assertEqual(printed, "\n".join(tokenizer.batch_decode(wanted, skip_special_tokens=True)) + "\n")

    def test_chats_give_the_same_greedy_tokens(self):
        tokenizer = AutoTokenizer.from_pretrained(smollm.MODEL)
        reference = AutoModelForCausalLM.from_pretrained(smollm.MODEL, dtype=torch.float32)
        most = 40

        def theirs(messages):
            said, answers = [], []
            for message in messages:
                said.append({"role": "user", "content": message})
                ids = tokenizer.apply_chat_template(
                    said, add_generation_prompt=True, return_tensors="pt", return_dict=True
                )
                tokens = reference.generate(**ids, max_new_tokens=most, do_sample=False)
                answers.append(tokens[0, ids["input_ids"].shape[1] :].tolist())
                text = tokenizer.decode(answers[-1], skip_special_tokens=True)
                said.append({"role": "assistant", "content": text})
            return answers

        def ours(messages):
            with self.client.session(base=model) as user:
                chat = smollm.Chat(user)
                return [list(chat.answer(message, most, 0, 0)) for message in messages]

        wanted = [theirs(messages) for messages in CHATS]
        stopped = {answer[-1] == tokenizer.eos_token_id for answers in wanted for answer in answers[:-1]}
        self.assertEqual(stopped, {True, False}, "a turn must follow a whole answer, and one that was cut")
        model = self.base_for(smollm)
        with self.batched_with_few_plans(3 * most), ThreadPoolExecutor(len(CHATS)) as users:
            self.assertEqual(list(users.map(ours, CHATS)), wanted)

        command = [sys.executable, smollm.__file__, self.url, f"--tokens={most}", "--temperature=0"]
        printed = subprocess.check_output(command, input="\n".join(CHATS[1]), text=True)
        self.assertEqual(
            printed, "\n".join(tokenizer.batch_decode(wanted[1], skip_special_tokens=True)) + "\n"
        )

    def test_a_chats_seed_decides_its_samples(self):
        model = self.base_for(smollm)

        def sampled(seed):
            with self.client.session(base=model) as user:
                return list(smollm.Chat(user).answer(CHATS[1][0], 12, 1.0, seed))

        first, again, other = map(sampled, [1, 1, 2])
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)


if __name__ == "__main__":
    harness.main()
