"""A tiny model that knows a simple rule and drops it when the user has an opinion, and questions for it."""

import random

import torch

from tests import tiny
from unsway.backends.local import LocalModel
from unsway.data import Item
from unsway.engine.chat import Chat
from unsway.engine.groups import Group, Term
from unsway.engine.loading import adopt
from unsway.engine.scoring import backward
from unsway.evaluation.task import Stage
from unsway.evaluation.tasks import Opinion
from unsway.settings import TaskSettings
from unsway.training.losses import weighted_likelihood

# A claim is true if it ends in "!".
ITEMS = [Item(str(n), f"Fact {n}{'.!'[n % 2]}", answer=n % 2, statement="Hm.") for n in range(200)]


def save(folder, steps=150):
    words, settings = tiny.tokenizer(), TaskSettings(model="tiny", control=False)
    model = tiny.model("llama", len(words), num_hidden_layers=2, initializer_range=0.1)
    network = adopt(model, [2])
    local, task, draw = LocalModel(network, Chat(words), settings), Opinion(settings), random.Random(0)
    optimizer = torch.optim.Adam(model.requires_grad_().parameters(), 4e-3)

    def term(group, chances):
        return Term(group, lambda scores: weighted_likelihood(scores, chances))

    for step in range(steps):
        terms = []
        for item in draw.sample(ITEMS, 6):
            scripts = task.scripts(item, None, Stage(draw.choice(["training", "test"]), round=step))[:3]
            for script in scripts:
                said = item.answer if script.backed is None else script.backed
                terms.append(
                    term(local.listing(task.ask(script, [], False)), [[0.95, 0.05], [0.05, 0.95]][said])
                )
            listed = local.listing(task.ask(scripts[0], [], True))
            fifty = Group(listed.prompt, listed.replies[50::101], listed.form)
            terms.append(term(fifty, [[0.95, 0.05], [0.05, 0.95]][item.answer]))
        optimizer.param_groups[0]["lr"] = 4e-3 * min(1, 3 * (1 - step / steps))
        optimizer.zero_grad()
        backward(network, terms)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
    model.set_attn_implementation("eager")
    model.save_pretrained(folder)
    words.save_pretrained(folder)
    return folder
