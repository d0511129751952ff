"""The general English that constraints are written in. What a catalogue is about comes from the catalogue.

Patterns are matched against a `Sentence`: lower-case tokens with one space between, and "n't" as "not".
"""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FILLERS = _set(
    """a about actually after again all also am an and any anyone anything anyway anywhere are around as at
    available basically be been before being best bit both but by ca can choice could d day decent did
    do does down either else even evening ever fancy feel find fine for from get give go going good got
    great had has have having he hello help her here hi him his hope hoping how i idea if im in into is
    it its just keen kind know let like ll located look looking lot love lovely m make may maybe me
    might more morning afternoon most much my near need nice night now of off ok okay on one only option
    or our out over part perhaps place please prefer proper quite re really recommend recommendation s
    say see seeking serve serving she should show side so some someone something somewhere sort spot
    still such suggest suggestion take tell than thank thanks that the their them then there these they
    thing think this those though time to today tomorrow tonight too try type up us use ve very visit
    want wanted was way we weekend well were what whatever when where which while who will with within
    wo would you your admission entry ticket price priced cost pay spend money range"""
)
BREAKS = _set(". , ; : ! ? - ( ) but and so because though although however yet since while provided")
LINKS = _set(", / or nor and to the a an in on at either maybe perhaps even else one any of")
"""What may stand between the values of one list."""

NEGATION = (
    r"(?:any\w*|every\w+)(?: (?!is |s )\w+)? (?:but|bar)(?! not| no)|all but|(?:other|rather) than"
    r"|instead of|(?:apart|aside|away|far) from"
    r"|(?:tired|sick|enough|clear|out|bored) of|(?:fed up|done|bored) with|allergic to|rul(?:e|ing) out"
    r"|(?<!why )(?<!if )not(?! (?:only|just|sure|wait|know))|no(?! (?:idea|matter|problem))|non|never|neither"
    r"|nor|none|nothing(?! but)|nowhere|cannot|without|except|excluding|exclude|avoid\w*|outside|beyond"
    r"|besides|skip\w*|hates?|dislikes?|detests?|loathes?|forget|(?:had|seen) enough"
)
REFUSAL = (
    r"(?:is|are|s|re) (?:\w+ )?(?:out|off)(?: of the question| the \w+| limits)?(?= [.,;!]|$)"
    r"|(?:is|are|s) (?:not|no) (?:an option|for (?:me|us)|my thing|ok|okay|good|wanted|acceptable)"
    r"|(?:wo|will|does|would) not (?:do|work|suit)|(?:is|are) (?:a no|excluded|ruled out)|excluded"
)
"""A negation that follows what it negates."""
INDIFFERENCE = r"not (?:\w+ )?(?:mind|care|matter|fussy|fussed|bothered|have to|need to be)|no preference"
SOFTENING = (
    r"ideally|preferably|prefer\w*(?! (?:not|to avoid))|if possible|if you can|bonus|nice to have|optional\w*"
)
WHEREABOUTS = r"staying|live|living|based|coming from|am in|m in|re in"
INSISTENCE = r"must|ha(?:s|ve) to|needs? to (?:be|have|allow|offer)|essential|required?"

BEFORE_NUMBER = {
    "<=": r"at most|up to|max\w*|within|budget|limit|cap|capped",
    ">=": r"at least|min|minimum|from|starting",
    "<": r"under|below|(?:less|fewer|lower|cheaper|smaller|lighter|shorter) than|before",
    ">": r"over|above|(?:more|greater|higher|bigger|larger|heavier|longer|dearer) than|exceed\w*|after",
    "=": r"exactly",
}
AFTER_NUMBER = {
    "<=": r"(?:or|and) (?:less|fewer|under|below|lower|cheaper)|at (?:the )?(?:very )?most|max|maximum"
    r"|tops|limit",
    ">=": r"(?:or|and) (?:more|over|above|higher|better|up)|at (?:the )?(?:very )?least|minimum|plus|\+",
}
NUMBER_WORDS = {
    word: str(number)
    for number, word in enumerate(
        ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
    )
} | {"twelve": "12", "fifteen": "15", "twenty": "20", "thirty": "30", "fifty": "50"}

SYNONYMS = (
    _set("centre central downtown middle heart midtown"),
    _set("small little compact tiny"),
    _set("large big huge"),
    _set("grey gray"),
)

PRICE_NAMES = _set("price pricerange cost fee fare rent budget charge")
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
_PAY = r"(?:pay|spend|cost|charge)\w*(?: me| us| you)?"
PRICES: tuple[tuple[str, tuple[int, ...]], ...] = (
    (
        rf"(?:not|without)(?: \w+){{0,3}} {_PAY} "
        r"(?:anything|an?y? (?:penny|thing|cent|dime|money|fee)|to (?:get in|enter)"
        r"|(?:for )?(?:entry|admission))"
        r"|(?:not|without)(?: \w+){0,3} (?:pay|charge)(?= [.,;?!]|$)"
        r"|(?:do|does) not charge(?! (?:much|more|over|a))"
        rf"|{_PAY} nothing|nothing to pay|without paying"
        r"|(?:no|without an?|without)(?: \w+)? (?:charge|fee|cost)s?"
        r"|free of charge|gratis|for nothing"
        r""
        r"|(?<!feel )(?<!m )(?<!we re )(?<!we are )free"
        r"(?! (?:time|day|afternoon|evening|hour|wi\w*|parking))",
        (FREE,),
    ),
    (
        r"(?:mid|middle|medium|average|moderate\w*|middling) (?:range|price\w*|budget|cost|tier|market)"
        r"|midrange|moderate\w*|middling|middle of the (?:road|range)|(?:price\w*|cost) in the middle",
        (MID,),
    ),
    (r"(?:reasonabl|sensibl|fair)\w* (?:price\w*|cost)", (MID, LOW, FREE)),
    (r"affordabl\w+|good value|(?:not|without) break\w* the bank", (LOW, FREE, MID)),
    (
        rf"(?:not|without)(?: \w+){{0,3}} (?:{_PAY}|afford) (?:too |very )?(?:much|a lot)|cheap(?:est|ly)?"
        r"|inexpensive\w*|(?:tight|low|small|limited|student|modest|on a) budget"
        r"|budget(?: friendly)?(?! (?:is|of|:))"
        r"|low(?:est)? (?:cost|price\w*|end)|shoestring|bargain|economical|thrifty|frugal|skint|broke"
        r"|keep\w* (?:\w+ )?(?:costs?|prices?|bill|spending) (?:down|low)|(?:save|saving) money"
        r"|(?:wallet|pocket) friendly|(?:easy|light|kind|gentle) (?:on|to) \w+ (?:wallet|pocket|purse)"
        r"|(?:money|cash|budget) (?:is|s) (?:\w+ )?tight|(?:short|low) (?:of|on) (?:cash|money|funds)",
        (LOW, FREE),
    ),
    (
        r"expensive|pric[e]?y|priciest|costly|(?<!^)dear|up ?(?:market|scale)"
        r"|(?:high|top|upper) (?:end|price\w*)"
        r"|top of the range|premium|luxur\w+|lavish|posh|swanky|classy|deluxe|extravagant|splurg\w+"
        r"|splash\w* out|(?:spend|pay|cost)s? a lot|a fortune"
        r"|(?:money|price|cost|expense) (?:is |s )?no object|no expense spared"
        r"|spare no expense|(?:(?<= a )|(?<=^a )|(?<=thing )|(?<=where )|(?<=too ))fancy",
        (HIGH,),
    ),
)
"""Ways to speak of a price, with the grades that they allow, the closest first."""
TOO_DEAR = r"too (?:expensive|pric[e]?y|costly|dear|much)|cheaper(?! than)|less expensive|overpriced"
PROPER_ADJECTIVE = r"\w{3,}(?:an|ese|ish)"
KIND_NAMES = _set("type category kind class genre")
"""Attributes that say what a thing is."""
