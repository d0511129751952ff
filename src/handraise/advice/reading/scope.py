"""How the mentions in a text bear on each other: lists, negation, points of reference and rivals."""

import re
from dataclasses import replace
from itertools import pairwise

from handraise.advice.constraints import Condition, Wording
from handraise.advice.reading import english
from handraise.advice.reading.english import BREAKS, LINKS, NEGATION, REFUSAL, SOFTENING
from handraise.advice.reading.sentence import Mention, Sentence
from handraise.advice.search import Search

CLAUSES_BACK = 2
"""How far a dismissal such as "not that again" looks for its object."""


def settle(sentence: Sentence, found: list[Mention], search: Search, rejected: int | None) -> list[Mention]:
    """The mentions that state a wish, in order, each marked if it is negated."""
    ordered = sorted(found, key=lambda m: m.span.start)
    mentions = _lists(sentence, _without_landmarks(sentence, ordered))
    for before, mention in zip([None, *mentions], mentions, strict=False):
        carried = before and before.negated and _carries(sentence, before, mention)
        mention.negated = bool(carried) or is_negated(sentence, mention.span, mentions)
        if rejected is not None and _is_complaint(sentence, mention, search, rejected):
            mention.negated = not mention.negated
    for thing, place in pairwise(mentions):
        if thing.negated and _objects_to_detail(sentence, thing, place):
            thing.negated, place.negated = False, True
    for mention in _dismissed(sentence, mentions):
        mention.negated = True
    return _without_rivals(sentence, mentions, search)


def _without_landmarks(sentence: Sentence, mentions: list[Mention]) -> list[Mention]:
    """In "south of the centre" and "a rug for under the table", the second value only locates the first."""
    kept = list(mentions)
    for first, second in pairwise(mentions):
        gap = range(first.span.stop, second.span.start)
        words = between(sentence, first.span, second.span)
        related = not english.RELATIONS.isdisjoint(words) and (BREAKS | {"or", "nor"}).isdisjoint(words)
        definite = not {"the", "my", "our", "of"}.isdisjoint(words)
        lead = range(sentence.clause(first.span).start, first.span.start)
        outranked = sentence.says("to|over", gap) and sentence.says(english.CHOOSING, lead)
        locates = (related and definite) or (outranked and len(words) <= 2)
        if _same_attribute(first, second) and locates and not sentence.says(NEGATION, gap):
            is_figure = first.how != "literal" and second.how == "literal"  # "the heart of the east"
            kept = [mention for mention in kept if mention is not (first if is_figure else second)]
    return kept


def _carries(sentence: Sentence, before: Mention, mention: Mention) -> bool:
    """A negation goes on over "or" and "as is"."""
    words, gap = between(sentence, before.span, mention.span), range(before.span.stop, mention.span.start)
    return (LINKS.issuperset(words) and "or" in words) or sentence.says(english.LIKEWISE, gap)


def _objects_to_detail(sentence: Sentence, thing: Mention, detail: Mention) -> bool:
    """In "I don't want a hotel in the centre", it is the centre that is not wanted."""
    gap = " ".join(between(sentence, thing.span, detail.span))
    unwanted = sentence.says("not (?:want|like) an?", range(thing.span.start - 3, thing.span.start - 2))
    return unwanted and bool(re.fullmatch(r"(?:in|on|with|from)(?: the| an?)?", gap))


def _dismissed(sentence: Sentence, mentions: list[Mention]) -> list[Mention]:
    """What a later clause turns down, and what the person has just had and does not ask for again."""
    dismissed, everything = [], range(len(sentence.tokens))
    for cue in sentence.find(english.DISMISSAL):
        clause = sentence.clause(cue)
        if not any(m.span.start in range(clause.start, cue.stop) for m in mentions):
            dismissed += _antecedent(sentence, clause, mentions)
    for verb in sentence.find(english.PAST):
        clause, rest = sentence.clause(verb), everything[verb.stop :]
        recent = sentence.says(english.RECENTLY, clause) and not sentence.says(english.ENCORE, rest)
        if recent or sentence.says(english.CHANGE, rest):
            dismissed += [m for m in mentions if m.span.start in range(verb.stop, clause.stop)][:1]
    for clause in map(sentence.clause, sentence.find(english.HABIT)):
        if sentence.says(english.CHANGE, everything[clause.stop :]):
            dismissed += [m for m in mentions if m.span.start in clause][:1]
    return dismissed


def _antecedent(sentence: Sentence, clause: range, mentions: list[Mention]) -> list[Mention]:
    """The last thing named before a clause, rather than the place where it was."""
    for _ in range(CLAUSES_BACK):
        last = next((i for i in reversed(range(clause.start)) if sentence.tokens[i] not in BREAKS), None)
        if last is None:
            break
        clause = sentence.clause(range(last, last + 1))
        if named := [m for m in mentions if m.span.start in clause]:
            things = [
                m for m in named if not sentence.says("in|on|at", range(m.span.start - 2, m.span.start))
            ]
            return (things or named)[-1:]
    return []


def _without_rivals(sentence: Sentence, mentions: list[Mention], search: Search) -> list[Mention]:
    """Settle two wanted values of one attribute: "a sofa, or failing that a chair" is a choice."""
    kept: list[Mention] = []
    for mention in mentions:
        rival = next((m for m in kept if _same_attribute(m, mention) and m.hard and not m.negated), None)
        if rival and mention.hard and not mention.negated:
            gap = range(rival.span.stop, mention.span.start)
            rest = range(mention.span.stop, sentence.clause(mention.span).stop)
            if sentence.says(f"or|{english.LIKEWISE}", gap) or sentence.says(english.AGREEABLE, rest):
                _join(rival, mention)
                continue
            if not search.judge([rival.condition, mention.condition])[0].any():
                if _is_background(sentence, rival) or sentence.says(english.CORRECTION, gap):
                    kept.remove(rival)
                elif mention.how != "literal" or _is_background(sentence, mention):
                    continue
        kept.append(mention)
    return kept


def _is_background(sentence: Sentence, mention: Mention) -> bool:
    return sentence.says(english.BACKGROUND, sentence.clause(mention.span))


def between(sentence: Sentence, first: range, second: range) -> list[str]:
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
    """With "red, green or blue" as one."""
    listed: list[Mention] = []
    for mention in mentions:
        gap = between(sentence, listed[-1].span, mention.span) if listed else []
        goes_on = gap != [","] or sentence.says(
            ",|or|nor|and", range(mention.span.stop, mention.span.stop + 1)
        )
        if (
            listed
            and _same_attribute(listed[-1], mention)
            and listed[-1].hard == mention.hard
            and LINKS.issuperset(gap)
            and goes_on
        ):
            _join(listed[-1], mention)
            sentence.claim(listed[-1].span)
        else:
            listed.append(mention)
    return listed


def is_negated(sentence: Sentence, span: range, mentions: list[Mention]) -> bool:
    """A negation reaches the next mention in its clause, and two cancel: "nothing outside the north"."""
    clause = sentence.clause(span)
    start = max([clause.start, *(m.span.stop for m in mentions if m.span.stop <= span.start)])
    stop = min([clause.stop, *(m.span.start for m in mentions if m.span.start >= span.stop)])
    shrugs = {cue.start for cue in sentence.find(english.INDIFFERENCE, clause)}
    cues = [cue for cue in sentence.find(NEGATION, range(start, span.start)) if cue.start not in shrugs]
    if not any(m.span == span for m in mentions):  # a word on the way to a mention is not what is negated
        return bool(cues) and (stop == clause.stop or _takes_noun(sentence, cues[-1], stop))
    cues = [cue for cue in cues if not _takes_noun(sentence, cue, span.start)]
    return len(cues) % 2 == 1 or sentence.says(REFUSAL, range(span.stop, stop))


def is_indifferent(sentence: Sentence, span: range) -> bool:
    """As in "I don't mind if it is blue", but not "I don't mind anything except blue"."""
    shrug = next(sentence.find(english.INDIFFERENCE, sentence.clause(span)), None)
    return shrug is not None and not sentence.says(english.EXCEPTION, range(shrug.stop, span.start))


def is_soft(sentence: Sentence, span: range) -> bool:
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
    """In a reason, "it is too large" and "no parking" say what the rejected row is, and ask the opposite."""
    before = range(sentence.clause(mention.span).start, mention.span.start)
    condition = mention.condition
    is_feature = isinstance(condition, Condition) and search.catalogue.attributes[condition.attribute].is_flag
    describes = sentence.says(english.DESCRIBING + "|no" * is_feature, before)
    return describes and bool(search.judge([condition])[0][rejected]) != mention.negated


def loose_negations(sentence: Sentence) -> list[range]:
    """The clauses that deny something without naming it, and that nothing has explained."""
    explained = f"{english.DISMISSAL}|{english.INDIFFERENCE}"
    return [
        clause
        for clause in dict.fromkeys(map(sentence.clause, sentence.find(NEGATION)))
        if sentence.is_free(clause)
        and not (any(map(sentence.is_content, clause)) or sentence.says(explained, clause))
    ]
