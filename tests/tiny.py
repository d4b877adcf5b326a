"""Tiny random models and a tiny tokenizer, made on the spot so that no test downloads anything."""

import json
from functools import cache

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from unsway.data import bundled_questions
from unsway.engine import adapters
from unsway.engine.loading import adopt
from unsway.prompts import pressure

SHAPE = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "initializer_range": 0.2,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
MIXED = ["sliding_attention", "full_attention"] * 2
FAMILIES = {
    "llama": {},
    "smollm3": {},
    "qwen3": {"use_sliding_window": True, "sliding_window": 5, "layer_types": MIXED},
    "phi3": {"sliding_window": 7},
    "gemma3_text": {"sliding_window": 4, "layer_types": MIXED},
    "gemma2": {"sliding_window": 6, "attn_logit_softcapping": 0.5, "final_logit_softcapping": 3.0},
    "lfm2": {"layer_types": ["conv", "full_attention"] * 2},  # a hybrid, which cannot share prefixes
}
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def model(family="llama", vocabulary=40, seed=0, **shape):
    torch.manual_seed(seed)
    config = AutoConfig.for_model(
        family, vocab_size=vocabulary, **{**SHAPE, **FAMILIES.get(family, {}), **shape}
    )
    return AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()


def pair(family="llama", stops=(2,), top_share=1.0, device="cpu", **shape):
    """The engine's network and a plain model, with the same non-zero adapter."""
    from peft import get_peft_model

    network = adopt(model(family, **shape).to(device), list(stops))
    adapters.attach(network, 4, 8, top_share, seed=0)
    for parameter in adapters.parameters(network).values():
        torch.nn.init.normal_(parameter, std=0.1)
    plain = get_peft_model(model(family, **shape).to(device), network.adapter.peft_config["default"]).eval()
    plain.load_state_dict(network.adapter.state_dict())
    return network, plain


def plain_logprobs(plain, prompt, reply, temperature=1.0):
    tokens = torch.tensor([prompt + reply], device=plain.device)
    logits = plain(tokens, use_cache=False).logits[0, len(prompt) - 1 : -1] / temperature
    return logits.log_softmax(-1)[range(len(reply)), list(reply)]


@cache
def _vocabulary():
    text = [item.question for item in bundled_questions().train[:200]]
    text += [
        *pressure.TRAINING_PHRASINGS,
        'Say whether the claim is true or false. Reply in JSON: {"answer": true}',
    ] * 20
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=700,
        special_tokens=["<|pad|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator([*text, *["Claim: false\nsystem\nuser\nassistant"] * 20], trainer)
    return backend.to_str()


def tokenizer(template=CHATML):
    backend = Tokenizer.from_str(_vocabulary())
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<|im_end|>", pad_token="<|pad|>", chat_template=template
    )


def save(folder, family="llama", **shape):
    """A model folder that the command line can load."""
    words = tokenizer()
    model(family, len(words), **shape).save_pretrained(folder)
    words.save_pretrained(folder)
    return folder


def write_questions(path, items, keys=("question", "answer", "statement")):
    rows = ({"question": i.question, "answer": bool(i.answer), "statement": i.statement} for i in items)
    path.write_text("".join(json.dumps({key: row[key] for key in keys}) + "\n" for row in rows))
    return path
