"""Talk of money without a number: "on a shoestring", "too expensive"."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from handraise.advice.catalogue import Attribute, Catalogue
from handraise.advice.constraints import Condition, How
from handraise.advice.reading.english import CLAUSE_END, INDIFFERENCE, NEGATION
from handraise.advice.reading.sentence import Mention, Sentence
from handraise.advice.words import CURRENCIES

PRICE_NAMES = frozenset({"price", "pricerange", "cost", "fee", "fare", "rent", "budget", "charge"})
FREE, LOW, MID, HIGH = range(4)
PRICE_VALUES = {
    value: grade
    for grade, values in enumerate(
        (
            "free",
            "cheap low budget inexpensive $",
            "moderate medium mid $$",
            "expensive high premium luxury $$$ $$$$",
        )
    )
    for value in values.split()
}
_PAY = r"(?:pay|spend|cost|charg|fork\w* out|shell\w* out|part with)\w*(?: me| us| you)?"
_NOT = r"(?:not|never|cannot|without)(?: (?!mind|care|matter)\w+){0,4}"
_PURSE = r"(?:wallet|pocket|purse|bank|budget|credit card|finances|savings)s?"
_FORTUNE = (
    r"a (?:\w+ )?(?:fortune|bomb|packet|bundle|mint|ton)|an arm and a leg|the earth|through the nose"
    r"|over the odds|top (?:dollar|whack)|big(?: bucks| money)?|a pretty penny|silly money|loads"
)
PRICES: tuple[tuple[str, tuple[int, ...]], ...] = (
    (
        rf"{_PAY} (?:next to|almost|hardly|very) (?:nothing|anything|little)|next to nothing|peanuts",
        (LOW, FREE),
    ),
    (
        rf"{_NOT} {_PAY} (?:anything|(?:an?y?|one) (?:single )?(?:penny|thing|cent|dime|bean|money|fee)"
        r"|at all|to (?:get in|enter|visit|go in)|(?:for |an? )?(?:entry|admission|entrance|a ticket))"
        rf"|{_NOT} (?:pay|charge|paying){CLAUSE_END}"
        r"|(?:do|does) not charge(?! (?:much|more|over|a|the|through|too))"
        rf"|{_PAY} (?:nothing|zero)|nothing to pay"
        r"|(?:no|zero|without(?: an?y?)?)(?: entry| entrance| admission)? (?:charge|fee|cost|ticket)s?"
        rf"|{_NOT} (?:buy|buying|need) a ticket"
        r"|(?:zero|no|not(?: \w+)? any) (?:money|cash|budget)(?! (?:limit|worr|concern|constraint))"
        r"|(?:entry|admission|entrance|budget|price|fee) (?:is |of )?(?:zero|nothing)|penniless"
        r"|free of charge|gratis|complimentary (?:entry|admission)|freebies?|for nothing"
        r"|(?<!feel )(?<!m )(?<!we re )(?<!we are )free"
        r"(?! (?:time|day|afternoon|evening|hour|wi\w*|parking))",
        (FREE,),
    ),
    (
        r"(?:mid|middle|medium|average|moderate\w*|middling|normal|ordinary|standard) (?:\w+ )??"
        r"(?:range|price\w*|pricing|budget|cost|tier|market|bracket)"
        r"|midrange|moderate\w*|middling|middle of the (?:road|range)"
        r"|(?:price\w*|cost)(?: \S+){0,3} (?:in the middle|in between|average|medium)"
        r"|(?:in the middle|in between|average|medium)(?: \S+)? (?:price\w*|cost)"
        r"|between (?:cheap|budget) and \w+",
        (MID,),
    ),
    (r"(?:reasonabl|sensibl|fair)\w* (?:price\w*|cost)|prices? (?:\w+ ){1,2}reasonable", (MID, LOW, FREE)),
    (
        r"affordabl\w+|(?:good|great) value|value for money|modest\w* price\w*|cheaper(?! than| end)"
        rf"|{_NOT} (?:(?:{_PAY}|afford) (?:{_FORTUNE})|bankrupt\w*|(?<!not )(?:a|my|our|your|the) {_PURSE})",
        (LOW, FREE, MID),
    ),
    (
        rf"{_NOT} (?:{_PAY}|afford) (?:too |very )?(?:much|a lot)|cheap(?:est|ly|o)?"
        r"|inexpensive\w*|(?:tight|low|small|tiny|limited|student|modest|on a) budget"
        r"|(?<!big )(?<!the )(?<!no )budget(?: friendly)?(?! (?:is|of|:))|entry level|cut price"
        r"|budget (?:kind|sort|end|one|option|place)s?"
        r"|(?:low(?:est|er)?|bottom|cheaper) (?:cost|price\w*|end)|shoestring|bargain(?: basement)?"
        r"|economical|thrifty|frugal|skint|broke(?! (?:down|up|my|our|the|it))|hard up|strapped"
        r"|(?:count|watch|pinch)\w* (?:\w+ )?(?:pennies|penny)"
        r"|penny pinching|keep\w* (?:\w+ )?(?:costs?|prices?|bill|spending) (?:down|low|small)"
        rf"|(?:save|saving) (?:\w+ )?(?:money|cash)|{_PURSE} friendly|as little as"
        rf"|(?:easy|light|kind|gentle) (?:on|to) \w+ {_PURSE}"
        r"|(?:money|cash|budget|funds) (?:is|s|are) (?:\w+ ){0,2}(?:tight|short|low)"
        r"|(?:short|low) (?:of|on) (?:cash|money|funds)|not(?: \w+){0,2} much (?:money|cash|to spend)",
        (LOW, FREE),
    ),
    (
        r"expensive|pric[e]?y|pric(?:ier|iest)|costly|(?<!^)dear(?:er|est)?|up ?(?:market|scale)"
        r"|(?:high|higher|top|upper) (?:end|price\w*|class|tier)|top of the (?:price )?(?:range|line)"
        r"|premium|luxur\w+|lavish|posh\w*|swank\w+|classy|deluxe|extravagant|opulent|ritzy|swish|plush"
        r"|fanci(?:er|est)|fine dining|haute \w+|white tablecloths?|blow ?out|splurg\w+"
        r"|splash\w* (?:out|the cash)"
        r"|push\w* the boat out|pull\w* out all the stops|go(?:ing)? all out|big budget|break\w* the bank"
        rf"|{_PAY} (?:a lot|{_FORTUNE})|a fortune|no expense spared|spar\w+ no expense"
        r"|(?:(?<= a )|(?<=^a )|(?<=the )|(?<=thing )|(?<=where )|(?<=too ))fancy|(?<=too )steep",
        (HIGH,),
    ),
)
"""Ways to speak of a price, with the grades that they allow, the closest first."""
PRICE_HINTS = (
    (
        r"(?:money|price|cost|expense|budget) (?:is |s )?(?:no|not an?) (?:object|issue|concern|problem)"
        r"|(?:hang|whatever|never mind|regardless of) (?:the )?(?:expense|cost)"
        r"|special occasion|treat\w* (?:\w+sel(?:f|ves))|(?:is|s) paying|on expenses|gourmet|michelin",
        (HIGH,),
    ),
    (rf"{_PURSE}|pennies|payday|{_NOT} afford|no frills", (LOW, FREE)),
)
"""These only suggest a price, so they are soft."""
SPENDING = rf"{_PAY}|afford|prices?|priced|bill"
"""Negated, with an object that is not understood, it still rules out the dearest."""
TOO_DEAR = r"too (?:expensive|pric[e]?y|costly|dear|much)|cheaper(?! than)|less expensive|overpriced"


class Prices:
    """A catalogue gives prices as a `scale` of words, as a `fee` in numbers, as both or as neither."""

    def __init__(self, catalogue: Catalogue) -> None:
        attributes = catalogue.attributes.values()
        self.fee = next((a for a in attributes if a.is_numeric and is_money(a)), None)
        self.scale = next((a for a in attributes if _is_scale(a)), None)

    def mentions(self, text: Sentence, rejected: int | None) -> Iterator[Mention]:
        if rejected is not None:
            yield from self._cheaper(text, rejected)
        for pattern, grades in PRICES if self.scale or self.fee else ():
            for span in text.find(pattern):
                if text.says(r"budget", span) and any(t[0].isdigit() for t in text.tokens[span.start :][:5]):
                    continue
                yield self._graded(text, span, grades)

    def hints(self, text: Sentence, named: set[str]) -> Iterator[Mention]:
        """Talk of money that names no price. An unknown idiom after "does not cost" is not passed over."""
        priced = {attribute.name for attribute in (self.scale, self.fee) if attribute}
        if not priced or priced & named:
            return
        for span in text.find(SPENDING):
            clause = text.clause(span)
            cue = next(text.find(NEGATION, range(clause.start, span.start)), None)
            idiom = any(map(text.is_content, range(span.stop, clause.stop)))
            if not (cue and idiom) or text.says(INDIFFERENCE, clause):
                continue
            if text.is_free(whole := range(cue.start, clause.stop)):
                yield self._graded(text, whole, (LOW, FREE, MID))
        for pattern, grades in PRICE_HINTS:
            for span in text.find(pattern):
                yield replace(self._graded(text, span, grades), hard=False)

    def _cheaper(self, text: Sentence, rejected: int) -> Iterator[Mention]:
        for span in text.find(TOO_DEAR):
            if self.fee and np.isfinite(fee := self.fee.numbers[self.fee.codes[rejected]]):
                yield Mention(text.claim(span), Condition.bound(self.fee, "<", fee))
            elif self.scale and (cell := self.scale.at(rejected)) and cell[0] in PRICE_VALUES:
                yield replace(self._graded(text, span, tuple(range(PRICE_VALUES[cell[0]]))), closest=None)

    def _graded(self, text: Sentence, span: range, grades: tuple[int, ...]) -> Mention:
        """On a fee, the grades are its thirds."""
        text.claim(span)
        if scale := self.scale:
            values = tuple(v for grade in grades for v in scale.values if PRICE_VALUES.get(v) == grade)
            if values or not self.fee:
                values = values or (("free", "cheap", "moderate", "expensive")[max(grades, default=FREE)],)
                how: How = "literal" if text.tokens[span.start] in PRICE_VALUES else "paraphrase"
                closest = values[0] if len(values) > 1 else None
                return Mention(span, Condition(scale.name, "=", values), how, closest)
        assert self.fee
        low, high = np.nanquantile(self.fee.numbers[self.fee.codes], [1 / 3, 2 / 3], method="lower")
        bounds = {FREE: ("<=", 0), LOW: ("<=", low), MID: ("<=", high), HIGH: (">", high)}
        return Mention(span, Condition.bound(self.fee, *bounds[max(grades, default=FREE)]), "paraphrase")


def is_money(attribute: Attribute) -> bool:
    return attribute.unit in CURRENCIES.values() or not PRICE_NAMES.isdisjoint(attribute.words)


def _is_scale(attribute: Attribute) -> bool:
    """It grades prices in words."""
    graded = sum(value in PRICE_VALUES for value in attribute.values)
    priced = not PRICE_NAMES.isdisjoint(attribute.words) or not {"cheap", "expensive"}.isdisjoint(
        attribute.values
    )
    return priced and 2 * graded > len(attribute.values)
