"""From a person's words to constraints on a catalogue."""

from dataclasses import dataclass, field, replace
from itertools import groupby

from handraise.advice.constraints import OPPOSITES, Condition, Constraint, Wording, structured
from handraise.advice.english import (
    AFTER_NUMBER,
    BEFORE_NUMBER,
    INDIFFERENCE,
    INSISTENCE,
    LINKS,
    NEGATION,
    REFUSAL,
    SOFTENING,
    WHEREABOUTS,
)
from handraise.advice.mentions import Vocabulary
from handraise.advice.paraphrase import Choose, Paraphrases
from handraise.advice.search import Search
from handraise.advice.sentence import Mention, Sentence
from handraise.advice.types import Wish
from handraise.advice.words import NUMBER


@dataclass(slots=True)
class Reading:
    constraints: list[Constraint] = field(default_factory=list)
    leanings: list[Condition | Wording] = field(default_factory=list)
    """What the request hints at. They order the rows that meet the constraints."""
    unread: list[str] = field(default_factory=list)
    """The request's words that became no constraint."""


def stated(wish: Wish) -> list[tuple[str, bool]]:
    return [*((text, True) for text in wish.require), *((text, False) for text in wish.prefer)]


def read_alone(wish: Wish) -> Reading:
    """Without a catalogue: what is stated, the request's clauses that bound or forbid, and rejections."""
    constraints = []
    for text, hard in stated(wish):
        condition = structured(text, None)
        constraints.append(
            Constraint(text, hard, "structured", [condition]) if condition else Constraint(text, hard)
        )
    request = Sentence(wish.request)
    before, after = ("|".join(cues.values()) for cues in (BEFORE_NUMBER, AFTER_NUMBER))
    bound = rf"(?:{before}) (?:\S )?(?:{NUMBER})|(?:{NUMBER})(?: \w+)? (?:{after})"
    cues = request.find("|".join((bound, INSISTENCE, NEGATION, SOFTENING)))
    for clause, cue in {request.clause(cue): cue for cue in reversed(list(cues))}.items():
        if not request.says(INDIFFERENCE, clause):
            start = cue.start if request.says(bound, cue) else clause.start
            constraints.append(
                Constraint(request.quote(range(start, clause.stop)), not request.says(SOFTENING, clause))
            )
    reasons = dict.fromkeys(rejection.reason.strip() for rejection in wish.rejections)
    return Reading([*constraints, *(Constraint(f"Answers the objection: {r}", True) for r in reasons if r)])


class Reader:
    def __init__(self, search: Search) -> None:
        self.search, self._catalogue = search, search.catalogue
        self._vocabulary = Vocabulary(search.catalogue)
        self._paraphrases = Paraphrases(search, self._vocabulary.categories)

    async def read(self, wish: Wish, choose: Choose | None = None) -> Reading:
        reading = Reading()
        written = [(text, hard, structured(text, self._catalogue)) for text, hard in stated(wish)]
        for text, hard, condition in written:
            if condition:
                reading.constraints.append(Constraint(text, hard, "structured", [condition]))
            else:
                await self._read_stated(text, hard, reading, choose)
        await self._read_free(wish.request, None, reading, choose)
        for rejection in wish.rejections:
            rows = self._catalogue.rows_like(rejection.item) if rejection.item else []
            await self._read_free(rejection.reason, next(iter(rows), None), reading, choose)
        return reading

    async def _read_stated(self, text: str, hard: bool, reading: Reading, choose: Choose | None) -> None:
        """One constraint, all of which counts: a part that is not understood must be in the row's text."""
        sentence = Sentence(text)
        mentions = await self._mentions(sentence, None, set(), choose)
        for run in _unread(sentence):
            words = tuple(sentence.tokens[run.start : run.stop])
            if mentions and self._paraphrases.is_general(words):
                reading.unread += words
            elif _is_negated(sentence, run, mentions):  # silence does not show that there are no nuts
                mentions.append(Mention(run, Wording(tuple(f"no {word}" for word in words)), "wording"))
            else:
                mentions.append(Mention(run, Wording(words), "wording"))
        mentions = mentions or [Mention(range(0), Wording(tuple(sentence.tokens) or (text,)), "wording")]
        how = max((m.how for m in mentions), key=["literal", "paraphrase", "wording"].index)
        reading.constraints.append(Constraint(text, hard, how, [self._condition(m) for m in mentions]))
        reading.leanings += _leanings(mentions)

    async def _read_free(
        self, text: str, rejected: int | None, reading: Reading, choose: Choose | None
    ) -> None:
        """A request or a rejection's reason, in which constraints stand among other words."""
        sentence = Sentence(text)
        given = {
            c.attribute for each in reading.constraints for c in each.conditions if isinstance(c, Condition)
        }
        mentions = await self._mentions(sentence, rejected, given if rejected is None else set(), choose)
        for run in _unread(sentence):
            words, clause = tuple(sentence.tokens[run.start : run.stop]), sentence.clause(run)
            alone = not any(m.span.start in clause for m in mentions)
            if _is_negated(sentence, run, mentions) and rejected is None:
                mentions.append(Mention(run, Wording(words), "wording", negated=True))
            elif words[-1].endswith("-free") or (alone and sentence.says(INSISTENCE, clause)):
                mentions.append(Mention(run, Wording(words), "wording"))
            else:
                reading.unread += words
                reading.leanings += [Wording((word,)) for word in words if rejected is None]
        for mention in sorted(mentions, key=lambda m: m.span.start):
            clause = sentence.clause(mention.span)
            if sentence.says(INDIFFERENCE, clause):
                continue
            if self._names_row(mention) and not mention.negated:  # it may be a landmark, and not the wish
                reading.leanings.append(mention.condition)
                continue
            cues = sentence.find(NEGATION, range(clause.start, mention.span.start))
            start = next(cues, mention.span).start if mention.negated else mention.span.start
            quote, hard = (
                sentence.quote(range(start, mention.span.stop)),
                not _is_soft(sentence, mention.span),
            )
            constraint = Constraint(quote, hard, mention.how, [self._condition(mention)])
            if all((c.conditions, c.hard) != (constraint.conditions, hard) for c in reading.constraints):
                reading.constraints.append(constraint)
        reading.leanings += _leanings(mentions)

    async def _mentions(
        self, sentence: Sentence, rejected: int | None, given: set[str], choose: Choose | None
    ) -> list[Mention]:
        named = self._vocabulary.mentions(sentence, rejected)

        def is_open(attribute: str, place: int) -> bool:
            """A value that is named outright leaves room only for an alternative or an exception."""
            word = range(place, place + 1)
            for mention in named:
                if isinstance(mention.condition, Condition) and mention.condition.attribute == attribute:
                    between = _between(sentence, *sorted((mention.span, word), key=lambda span: span.start))
                    listed = LINKS.issuperset(between) and not {"or", "nor"}.isdisjoint(between)
                    negated = any(_is_negated(sentence, span, named) for span in (mention.span, word))
                    if not (listed or negated):
                        return False
            return attribute not in given

        mentions = _lists(sentence, named + await self._paraphrases.mentions(sentence, is_open, choose))
        for before, mention in zip([None, *mentions], mentions, strict=False):
            between = _between(sentence, before.span, mention.span) if before else []
            carried = before and before.negated and LINKS.issuperset(between) and "or" in between
            complaint = rejected is not None and _is_complaint(sentence, mention, self.search, rejected)
            mention.negated = bool(carried or complaint) or _is_negated(sentence, mention.span, mentions)
        return self._alternatives(sentence, mentions)

    def _alternatives(self, sentence: Sentence, mentions: list[Mention]) -> list[Mention]:
        """Settle two wanted values of one attribute: "a sofa, or failing that a chair" is a choice."""
        kept: list[Mention] = []
        for mention in mentions:
            rival = next((m for m in kept if _same_attribute(m, mention) and not m.negated), None)
            if rival and not mention.negated:
                if "or" in _between(sentence, rival.span, mention.span):
                    _join(rival, mention)
                    continue
                if not self.search.judge([rival.condition, mention.condition])[0].any():
                    if sentence.says(WHEREABOUTS, sentence.clause(rival.span)):
                        kept.remove(rival)
                    elif mention.how != "literal" or sentence.says(
                        WHEREABOUTS, sentence.clause(mention.span)
                    ):
                        continue
            kept.append(mention)
        return kept

    def _names_row(self, mention: Mention) -> bool:
        condition, title = mention.condition, self._catalogue.title
        return isinstance(condition, Condition) and condition.attribute == title.name

    def _condition(self, mention: Mention) -> Condition | Wording:
        condition = mention.condition
        if not mention.negated:
            return condition
        if isinstance(condition, Wording):
            bound = any(word[:1].isdigit() for word in condition.words)  # unchecked, whichever way it points
            return replace(condition, wanted=bound)
        values = condition.values
        if condition.operator == "=" and not self._names_row(mention):  # no "blue" is also no "dark blue"
            known = self._catalogue.attributes[condition.attribute].values
            values += tuple(
                v for v in known if v.endswith(tuple(f" {value}" for value in values)) and v not in values
            )
        return Condition(condition.attribute, OPPOSITES[condition.operator], values)


def _unread(sentence: Sentence) -> list[range]:
    """The runs of words that nothing has claimed."""
    cues = {i for span in sentence.find(f"{REFUSAL}|{INDIFFERENCE}|{INSISTENCE}|{SOFTENING}") for i in span}
    places = groupby(range(len(sentence.tokens)), lambda i: sentence.is_content(i) and i not in cues)
    return [range(run[0], run[-1] + 1) for content, group in places if content and (run := list(group))]


def _between(sentence: Sentence, first: range, second: range) -> list[str]:
    return sentence.tokens[first.stop : second.start]


def _same_attribute(first: Mention, second: Mention) -> bool:
    one, other = first.condition, second.condition
    if isinstance(one, Wording) or isinstance(other, Wording):
        return False
    return one.attribute == other.attribute and one.operator == other.operator == "="


def _join(first: Mention, second: Mention) -> None:
    assert isinstance(first.condition, Condition) and isinstance(second.condition, Condition)
    values = tuple(dict.fromkeys(first.condition.values + second.condition.values))
    first.span, first.condition = (
        range(first.span.start, second.span.stop),
        replace(first.condition, values=values),
    )
    first.how, first.closest = max(first.how, second.how), None


def _lists(sentence: Sentence, mentions: list[Mention]) -> list[Mention]:
    """In order, with "red, green or blue" as one."""
    listed: list[Mention] = []
    for mention in sorted(mentions, key=lambda m: m.span.start):
        between = _between(sentence, listed[-1].span, mention.span) if listed else []
        goes_on = between != [","] or sentence.says(
            ",|or|nor|and", range(mention.span.stop, mention.span.stop + 1)
        )
        if listed and _same_attribute(listed[-1], mention) and LINKS.issuperset(between) and goes_on:
            _join(listed[-1], mention)
            sentence.claim(listed[-1].span)
        else:
            listed.append(mention)
    return listed


def _is_negated(sentence: Sentence, span: range, mentions: list[Mention]) -> bool:
    """A negation reaches the next mention in its clause, and two cancel: "nothing outside the north"."""
    clause = sentence.clause(span)
    start = max([clause.start, *(m.span.stop for m in mentions if m.span.stop <= span.start)])
    stop = min([clause.stop, *(m.span.start for m in mentions if m.span.start >= span.stop)])
    cues = list(sentence.find(NEGATION, range(start, span.start)))
    if not any(m.span == span for m in mentions):  # a word on the way to a mention is not what is negated
        return bool(cues) and (stop == clause.stop or _takes_noun(sentence, cues[-1], stop))
    cues = [cue for cue in cues if not _takes_noun(sentence, cue, span.start)]
    return len(cues) % 2 == 1 or sentence.says(REFUSAL, range(span.stop, stop))


def _is_soft(sentence: Sentence, span: range) -> bool:
    """As in "ideally blue", "blue if possible" and "blue, ideally"."""
    clause = sentence.clause(span)
    following = sentence.find(SOFTENING, range(clause.stop + 1, clause.stop + 2))
    ends = any(cue.stop == clause.stop for cue in sentence.find(SOFTENING, clause))
    leads = sentence.says(SOFTENING, range(clause.start, span.start))
    return leads or ends or any(sentence.clause(cue) == cue for cue in following)


def _takes_noun(sentence: Sentence, cue: range, stop: int) -> bool:
    """As in "without stairs in the north", where the north is wanted."""
    noun = sentence.tokens[cue.start] in ("no", "without") and sentence.is_content(cue.stop)
    return (
        noun
        and not sentence.tokens[cue.stop].endswith("ing")
        and sentence.says("in|on|at|near|for|that", range(cue.stop, stop))
    )


def _is_complaint(sentence: Sentence, mention: Mention, search: Search, rejected: int) -> bool:
    """In a reason, "it is too large" objects to what the rejected row is."""
    before = range(sentence.clause(mention.span).start, mention.span.start)
    return sentence.says("too|(?:it|that) (?:is|s)|had", before) and bool(
        search.judge([mention.condition])[0][rejected]
    )


def _leanings(mentions: list[Mention]) -> list[Condition]:
    return [
        replace(m.condition, values=(m.closest,))
        for m in mentions
        if m.closest and not m.negated and isinstance(m.condition, Condition)
    ]
