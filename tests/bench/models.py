"""The example language models at batch 1, with random weights: through the Python package and HTTP, beside
transformers on PyTorch in this process. Both start from token ids on the host, and end with a result there.
"""

import importlib.util

import numpy as np
from daemon import Daemon
from report import median_seconds

TEXT_TOKENS, PROMPT_TOKENS, NEW_TOKENS = 32, 14, 50


def upload(session, model):
    for name, tensor in model.state_dict().items():
        session.put(name, tensor.cpu().numpy())


def embedders(client, session, torch, transformers, device):
    import minilm

    shape = {"hidden_size": 384, "num_attention_heads": 12, "intermediate_size": 1536}
    config = transformers.BertConfig(num_hidden_layers=6, **shape)
    model = transformers.BertModel(config, add_pooling_layer=False).eval().to(device)
    upload(session, model)
    minilm.prepare(session)
    program = session.program("embed")
    ids = np.random.default_rng(0).integers(0, config.vocab_size, TEXT_TOKENS, np.int32)

    def theirs():
        tokens = model(torch.from_numpy(ids[None]).to(device)).last_hidden_state
        return torch.nn.functional.normalize(tokens.sum(1))[0].cpu().numpy()

    return lambda: program.run(ids=ids)["embedding"], theirs


def decoders(client, session, torch, transformers, device):
    import gpt2

    # With the usual small weights, it would repeat one token whatever the cache held.
    config = transformers.GPT2Config(n_layer=6, initializer_range=0.1)
    model = transformers.GPT2LMHeadModel(config).eval().to(device)
    upload(session, model)
    prompt = np.random.default_rng(0).integers(0, config.vocab_size, PROMPT_TOKENS).tolist()
    gpt2.prepare(session)

    def ours():
        with client.session(base=session) as user:
            return list(gpt2.generate(user, prompt, NEW_TOKENS))

    def theirs():
        tokens, ids, cache = [], torch.tensor([prompt], device=device), None
        for _ in range(NEW_TOKENS):
            step = model(ids, past_key_values=cache, logits_to_keep=1)
            ids, cache = step.logits.argmax(-1), step.past_key_values
            tokens.append(ids.item())
        return tokens

    return ours, theirs


def run(options, report):
    if not importlib.util.find_spec("transformers"):
        print("Skipped: it needs PyTorch and transformers.")
        return
    import tensord
    import torch
    import transformers

    torch.manual_seed(0)
    rows = [("MiniLM, a text", embedders, 1, 200), ("distilgpt2, a token", decoders, NEW_TOKENS, 7)]
    with Daemon(options) as daemon, torch.inference_mode():
        client = tensord.Client(f"http://{daemon.address}")
        for name, prepare, steps, repeats in rows:
            with client.session() as session:
                both = prepare(client, session, torch, transformers, "cuda" if options.on_gpu else "cpu")
                np.testing.assert_allclose(both[0](), both[1](), rtol=0, atol=1e-4)
                ours, theirs = (median_seconds(action, repeats) / steps for action in both)
            report.figure(name, ours * 1000, "ms")
            report.figure("  PyTorch", theirs * 1000, "ms")
            report.figure("  lead over PyTorch", theirs / ours, "times", at_least=1)
