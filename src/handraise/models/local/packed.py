"""Runs prompts and replies of many sequences in one pass, and reads a shared prefix only once."""

import itertools
from functools import partial

import torch
from transformers import DynamicCache, DynamicLayer, PreTrainedModel

from handraise.models.local import attention
from handraise.models.local.arena import GRAIN, Arena, Slot, shared_length, slot_width
from handraise.models.local.attention import Feed, TokenLayout
from handraise.models.local.generation import Generation, NextToken

MAX_SEQUENCES = 36
MAX_TOKENS = 65536
MAX_BYTES = 4 * 2**30  # of keys and values; on CUDA, half of the free memory instead
PROMPT_TOKENS_PER_PASS = 512  # a long prompt is read in parts, so that replies under way go on
WORTH_WAITING = 16  # shared tokens for which a sequence sits out a pass, while another reads them
CHEAP_TOKENS = 12  # a pass of so few waits on memory, not on arithmetic, so guesses fill it up
MAX_GUESSES = 2


def can_pack(model: PreTrainedModel) -> bool:
    """Whether tokens meet only in plain causal attention that we can stand in for."""
    return _declares_plain_attention(model) and _packs_correctly(model)


def _declares_plain_attention(model: PreTrainedModel) -> bool:
    """A short trial would not show a window, or positions that change in a long text."""
    config = model.config.get_text_config(decoder=True)
    rope = getattr(config, "rope_parameters", None) or {}
    return (
        model.is_backend_compatible()  # type: ignore[no-untyped-call]
        and config._attn_implementation == "sdpa"
        and all(type(layer) is DynamicLayer for layer in DynamicCache(config=config).layers)
        and rope.get("rope_type") not in ("dynamic", "longrope")  # these follow the longest sequence
    )


@torch.no_grad()
def _packs_correctly(model: PreTrainedModel) -> bool:
    """Try two texts that end alike. Rounding must change their logits far less than their beginnings do."""
    texts = [[10, 20, 30, 15], [40, 50, 60, 15]]
    ids = torch.tensor(texts, device=model.device)
    expected = model(input_ids=ids, use_cache=False).logits[:, -1].float().cpu()
    arena = Arena(2 * GRAIN)
    slots = [Slot(0, GRAIN), Slot(GRAIN, GRAIN)]
    arena.slots += slots
    model.set_attn_implementation(attention.NAME)
    try:
        for part in (slice(-1), slice(-1, None)):
            feeds = [Feed(slot, text[part]) for slot, text in zip(slots, texts, strict=True)]
            found = _read(model, arena, feeds, [1, 1])
    except Exception:  # whatever went wrong, the model's own attention has just worked
        return False
    finally:
        model.set_attn_implementation("sdpa")
    return bool((found - expected).norm() < (expected[0] - expected[1]).norm() / 2)


def _read(model: PreTrainedModel, arena: Arena, feeds: list[Feed], wanted: list[int]) -> torch.Tensor:
    """Read the feeds into their slots, and give the logits of so many last tokens of each."""
    device = model.device
    tensor = partial(torch.tensor, dtype=torch.long, device=device)
    ends = itertools.accumulate(len(feed.tokens) for feed in feeds)
    kept = [place for end, count in zip(ends, wanted, strict=True) for place in range(end - count, end)]
    output = model(
        input_ids=tensor([token for feed in feeds for token in feed.tokens])[None],
        position_ids=tensor([position for feed in feeds for position in feed.positions])[None],
        logits_to_keep=tensor(kept),
        use_cache=False,
        layout=TokenLayout(arena, feeds, device, model.dtype),
    )
    logits: torch.Tensor = output.logits[0].cpu()
    for feed in feeds:
        feed.slot.tokens += feed.tokens
    return logits


class PackedRunner:
    batched = True

    @torch.inference_mode()
    def __init__(self, model: PreTrainedModel) -> None:
        model.set_attn_implementation(attention.NAME)
        self._model = model
        self._slots: dict[Generation, Slot] = {}
        self._unstarted: set[Generation] = set()
        self._arena = Arena(GRAIN)
        self._forward([Feed(Slot(0, GRAIN), [0])], [1])  # shows how much a token takes
        memory = torch.cuda.mem_get_info(model.device)[0] // 2 if model.device.type == "cuda" else MAX_BYTES
        self._budget = min(MAX_TOKENS, memory // self._arena.bytes_per_token())

    def admit(self, generation: Generation) -> bool:
        capacity = max(self._budget, slot_width(generation.max_length))  # one that is too long runs alone
        if capacity != self._arena.capacity:
            if self._slots:
                return False
            self._arena = Arena(capacity)
        slot = self._arena.claim(generation.max_length) if len(self._slots) < MAX_SEQUENCES else None
        if slot:
            self._slots[generation] = slot
            self._unstarted.add(generation)
        return slot is not None

    def release(self, generation: Generation) -> None:
        self._unstarted.discard(generation)
        self._arena.free(self._slots.pop(generation))

    def advance(self, generations: list[Generation]) -> dict[Generation, NextToken]:
        feeds = self._plan(generations)
        if not feeds:
            return {}
        order = sorted(feeds, key=lambda generation: feeds[generation].slot.start)
        spare = (CHEAP_TOKENS - sum(len(feed.tokens) for feed in feeds.values())) // len(feeds)
        guesses = {
            generation: generation.guess(min(spare, MAX_GUESSES))
            for generation in order
            if feeds[generation].positions.stop == len(generation.tokens)
        }
        for generation, guessed in guesses.items():
            feeds[generation].tokens.extend(guessed)
        wanted = [1 + len(guesses[generation]) if generation in guesses else 0 for generation in order]
        logits = self._forward([feeds[generation] for generation in order], wanted)
        return {
            generation: NextToken(rows, guesses[generation])
            for generation, rows in zip(order, torch.split(logits, wanted), strict=True)
            if generation in guesses
        }

    def _plan(self, generations: list[Generation]) -> dict[Generation, Feed]:
        feeds: dict[Generation, Feed] = {}
        room = PROMPT_TOKENS_PER_PASS
        for generation in generations:
            if generation in self._unstarted and not (room and self._start(generation)):
                continue
            slot = self._slots[generation]
            del slot.tokens[len(generation.tokens) - 1 :]  # wrong guesses
            tokens = generation.tokens[len(slot.tokens) :]
            if len(slot.tokens) < generation.prompt_length - 1:
                tokens = tokens[: min(room, PROMPT_TOKENS_PER_PASS // 2)]  # a long one leaves room for others
                room -= len(tokens)
            if tokens:
                feeds[generation] = Feed(slot, tokens)
        return feeds

    def _start(self, generation: Generation) -> bool:
        """Begin from the longest known prefix, unless another sequence is about to read a longer one."""
        prefix = generation.tokens[:-1]  # the last token is always read, for its logits
        source, known = self._arena.longest_prefix(prefix)
        for other in self._slots.keys() - self._unstarted:
            if shared_length(other.tokens, prefix) >= known + WORTH_WAITING:
                return False
        self._arena.copy_prefix(source, self._slots[generation], known)
        self._unstarted.remove(generation)
        return True

    def _forward(self, feeds: list[Feed], wanted: list[int]) -> torch.Tensor:
        return _read(self._model, self._arena, feeds, wanted)
