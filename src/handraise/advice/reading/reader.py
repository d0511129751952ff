"""Reads a wish: its stated constraints, its request, and the reasons for its rejections."""

from dataclasses import dataclass, field, replace
from itertools import groupby

from handraise.advice.catalogue import Mask
from handraise.advice.constraints import OPPOSITES, Condition, Constraint, Wording, structured
from handraise.advice.reading import scope
from handraise.advice.reading.bounds import AFTER_NUMBER, BEFORE_NUMBER
from handraise.advice.reading.degrees import Direction
from handraise.advice.reading.english import INDIFFERENCE, INSISTENCE, LINKS, NEGATION, SOFTENING
from handraise.advice.reading.mentions import CatalogueWords
from handraise.advice.reading.paraphrase import Choose, Paraphrases, is_head
from handraise.advice.reading.sentence import Mention, Sentence, attributes_of
from handraise.advice.search import Search
from handraise.advice.types import Wish
from handraise.advice.words import NUMBER, stems


@dataclass(slots=True)
class Reading:
    constraints: list[Constraint] = field(default_factory=list)
    leanings: list[Condition | Wording] = field(default_factory=list)
    """What the request hints at. They order the rows that meet the constraints."""
    unread: list[str] = field(default_factory=list)
    """The request's words that became no constraint."""
    heads: set[str] = field(default_factory=set)
    """Those of them that name the thing that is wanted."""
    extremes: list[tuple[str, Direction]] = field(default_factory=list)
    """Superlatives, which become preferences once it is known which rows fit."""


def stated(wish: Wish) -> list[tuple[str, bool]]:
    return [*((text, True) for text in wish.require), *((text, False) for text in wish.prefer)]


def still_open(search: Search, wish: Wish) -> Mask:
    """The rows that have not been turned down."""
    rows = search.everything.copy()
    for rejection in wish.rejections:
        rows[search.catalogue.rows_like(rejection.item) if rejection.item else []] = False
    return rows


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
        self._vocabulary = CatalogueWords(search.catalogue)
        self._paraphrases = Paraphrases(search, self._vocabulary.categories)
        self._subject = stems(self._catalogue.path.stem) if self._catalogue.path else []
        """Every row of bikes.csv is a bike."""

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
        needed = [condition for each in reading.constraints if each.hard for condition in each.conditions]
        fitting = self.search.judge(needed)[0] & still_open(self.search, wish)
        reading.constraints += filter(None, (way.extreme(text, fitting) for text, way in reading.extremes))
        return reading

    async def _read_stated(self, text: str, hard: bool, reading: Reading, choose: Choose | None) -> None:
        """One constraint, all of which counts: a part that is not understood must be in the row's text."""
        sentence = Sentence(text)
        reading.extremes += (extremes := list(self._vocabulary.degrees.extremes(sentence)))
        mentions = await self._mentions(sentence, None, set(), choose)
        for run in self._unread(sentence):
            words = tuple(sentence.tokens[run.start : run.stop])
            if self._paraphrases.is_general(words, attributes_of(mentions)):
                reading.unread += words
            elif scope.is_negated(sentence, run, mentions):  # silence does not show that there are no nuts
                mentions.append(Mention(run, Wording(tuple(f"no {word}" for word in words)), "wording"))
            else:
                mentions.append(Mention(run, Wording(words), "wording"))
        if extremes and not mentions:
            return
        mentions = mentions or [Mention(range(0), Wording(tuple(sentence.tokens) or (text,)), "wording")]
        how = max((m.how for m in mentions), key=["literal", "paraphrase", "wording"].index)
        reading.constraints.append(Constraint(text, hard, how, [self._condition(m) for m in mentions]))
        reading.leanings += _leanings(mentions)

    async def _read_free(
        self, text: str, rejected: int | None, reading: Reading, choose: Choose | None
    ) -> None:
        """A request or a rejection's reason, in which constraints stand among other words."""
        sentence = Sentence(text)
        reading.extremes += self._vocabulary.degrees.extremes(sentence)
        given = {
            c.attribute for each in reading.constraints for c in each.conditions if isinstance(c, Condition)
        }
        mentions = await self._mentions(sentence, rejected, given if rejected is None else set(), choose)
        for run in self._unread(sentence):
            words, clause = tuple(sentence.tokens[run.start : run.stop]), sentence.clause(run)
            if scope.is_indifferent(sentence, run):
                continue
            alone = not any(m.span.start in clause for m in mentions)
            if scope.is_negated(sentence, run, mentions) and rejected is None:
                mentions.append(Mention(run, Wording(words), "wording", negated=True))
            elif words[-1].endswith("-free") or (alone and sentence.says(INSISTENCE, clause)):
                mentions.append(Mention(run, Wording(words), "wording"))
            else:
                reading.unread += words
                reading.heads.update(sentence.tokens[place] for place in run if is_head(sentence, place))
                reading.leanings += [Wording((word,)) for word in words if rejected is None]
        reading.unread += map(sentence.quote, [*sentence.find(NUMBER), *scope.loose_negations(sentence)])
        for mention in sorted(mentions, key=lambda m: m.span.start):
            clause = sentence.clause(mention.span)
            if scope.is_indifferent(sentence, mention.span):
                continue
            if self._names_row(mention) and not mention.negated:  # it may be a landmark, and not the wish
                reading.leanings.append(mention.condition)
                continue
            cues = sentence.find(NEGATION, range(clause.start, mention.span.start))
            start = next(cues, mention.span).start if mention.negated else mention.span.start
            quote, hard = (
                sentence.quote(range(start, mention.span.stop)),
                mention.hard and not scope.is_soft(sentence, mention.span),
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
                    between = scope.between(
                        sentence, *sorted((mention.span, word), key=lambda span: span.start)
                    )
                    listed = LINKS.issuperset(between) and not {"or", "nor"}.isdisjoint(between)
                    negated = any(scope.is_negated(sentence, span, named) for span in (mention.span, word))
                    if not (listed or negated):
                        return False
            return attribute not in given

        found = named + await self._paraphrases.mentions(sentence, is_open, choose)
        self._vocabulary.release_idle_names(sentence, found)
        return scope.settle(sentence, found, self.search, rejected)

    def _unread(self, sentence: Sentence) -> list[range]:
        """The runs of words that nothing has claimed."""

        def is_unread(place: int) -> bool:
            return sentence.is_content(place) and sentence.stems[place] not in self._subject

        places = groupby(range(len(sentence.tokens)), is_unread)
        return [range(run[0], run[-1] + 1) for unread, group in places if unread and (run := list(group))]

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


def _leanings(mentions: list[Mention]) -> list[Condition]:
    return [
        replace(m.condition, values=(m.closest,))
        for m in mentions
        if m.closest and not m.negated and isinstance(m.condition, Condition)
    ]
