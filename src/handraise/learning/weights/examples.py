"""Groups and demonstrations as tokens, and their order in training."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from handraise.learning.weights.types import Demonstration, Group, Recipe
from handraise.models.local.chat import closing_ids, prompt_ids, reply_ids
from handraise.models.local.generation import TokenTable


@dataclass(frozen=True, slots=True)
class Example:
    tokens: tuple[int, ...]
    """What the model reads."""
    targets: tuple[int, ...]
    """A group's letters, any of which may come next; or a reply, which ends one token after `tokens`."""
    rewards: tuple[float, ...] = ()
    """Only a group has them."""
    once: bool = False

    @property
    def scored(self) -> int:
        """At how many of the last tokens the logits are needed."""
        return 1 if self.rewards else len(self.targets)


def encode(item: Group | Demonstration, vocabulary: TokenTable) -> Example:
    """The tokens that inference reads and scores. A model that thinks first learns to reply at once."""
    prompt = prompt_ids(vocabulary.tokenizer, item.messages)
    closing = closing_ids(vocabulary.tokenizer, prompt)
    if isinstance(item, Group):
        letters = tuple(vocabulary.spell(each)[0] for each in item.letters)
        return Example((*prompt, *closing), letters, item.rewards)
    reply = closing + reply_ids(vocabulary.tokenizer, item.messages, item.reply)
    return Example((*prompt, *reply[:-1]), tuple(reply), once=item.once)


def batches(examples: Sequence[Example], recipe: Recipe) -> Iterator[list[int]]:
    """The examples of each optimiser step. Groups and demonstrations are both spread evenly over an epoch."""
    groups = [i for i, example in enumerate(examples) if example.rewards]
    demonstrations = [i for i, example in enumerate(examples) if not (example.rewards or example.once)]
    replayed = [i for i, example in enumerate(examples) if example.once]
    most = len(demonstrations) + math.ceil(len(replayed) / recipe.epochs)
    steps = math.ceil(max(len(groups), most) / recipe.batch_size)
    dice = random.Random(recipe.seed)
    dice.shuffle(replayed)
    for number in range(recipe.epochs):
        dice.shuffle(groups)
        dice.shuffle(demonstrations)
        shown = demonstrations + replayed[number :: recipe.epochs]
        epoch = [groups[step::steps] + shown[step::steps] for step in range(steps)]
        yield from filter(None, dice.sample(epoch, steps))
