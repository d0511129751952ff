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

CLAUSE_END = r"(?= [.,;!?-]| (?:so|but|and) |$)"
_LIKE = r"(?:want|like|fancy|stand|face|bear|abide|stomach|enjoy|eat|need|do)"
_EXPERIENCED = r"(?:had|tried|been|ate|eaten|seen|saw|done|did|visited|went|stayed|bought|owned)"
_PRAISE = rf"(?:yet |ever )?{_EXPERIENCED}|beats?|resist|go wrong|get enough|better than|against|wrong with"
"""After "not", "never" or "nothing", these ask for a thing: "I have never tried it", "nothing beats it"."""
_AVERSION = (
    r"(?:tired|sick|(?<!get )enough|clear|bored|short) of|(?:fed up|done|bored|enough) with"
    r"|(?:allergic|averse) to|no (?:interest|appetite|taste|desire|wish|use)|(?<= m )over(?! \d)"
    r"|rul(?:e|ing|es|ed) out|(?:gone|sworn) off|pass on|avoid\w*|skip\w*|hates?|hated|dislikes?|detests?"
    r"|loathes?|despises?|refuses?|forget|scrap|exclude|(?:had|seen) (?:enough|too m\w+|\w+ fill)"
)
NEGATION = (
    r"(?:any\w*|every\w+)(?: (?!is |s )\w+)? (?:but|bar)(?! not| no)|all but|(?:other|rather) than"
    rf"|instead of|(?:apart|aside|away|far|different|break|change|step up) from|out of|{_AVERSION}"
    rf"|(?<!why )(?<!if )(?<!is there )(?<!are there )(?!(?<=would )not mind)(?:not|never|nothing|cannot)"
    rf"(?! (?:only|just|sure|wait|know|but|you|there|{_PRAISE})\b)"
    r"|no(?! (?:idea|matter|problem|wait|objection))|non|neither|nor|none|nowhere|without|except"
    r"|excluding|outside|beyond|besides|unless|barring|minus|spare (?:me|us)"
    r"|last (?:thing|place) \w+ (?:want|need)s? is"
)
_BAD = (
    r"a (?:\w+ )?no|deal ?breaker|ruled out|banned|boring|dull|awful|terrible|horrible|dreadful|rubbish"
    r"|useless|overrated|wrong|unsuitable|inconvenient|disappoint\w+|nightmare|disaster|waste|mistake"
    r"|(?:worst|last) (?:thing|place)"
)
REFUSAL = (
    rf"(?:is|are|s|re) (?:\w+ )?(?:out|off)(?: of the question| the \w+| limits)?{CLAUSE_END}"
    r"|(?:is|are|s) (?:\w+ )?(?:not|no) (?:really )?(?:an option|for (?:me|us)|(?:my|our|his|her|their) \w+"
    r"|ok|okay|good|wanted|acceptable)"
    r"|(?:wo|will|do|does|would) not (?:do|work|suit|appeal|agree|interest|cut it)"
    rf"|(?:is|are|s|was|were|sounds?|would be) (?:(?!not |never )\w+ ){{0,2}}(?:{_BAD})|excluded|clash(?:es)?"
    r"|(?:is|are|gets?) (?:far |much |way |just )?too(?= \w)|bores? (?:me|us|them|him|her|the \w+)"
    r"|(?:makes?|leaves?) \w+ (?:ill|sick|cold)|puts? \w+ off|least (?:like|want)|disagrees? with"
    rf"|a miss|(?:not {_LIKE}|hate|do without){CLAUSE_END}|(?:aside|excepted){CLAUSE_END}"
)
"""A negation that follows what it negates."""
DISMISSAL = (
    rf"(?:(?:not|never|cannot|no more|neither|none|(?:any\w+) (?:but|except)|{_AVERSION})"
    rf"(?: (?:{_LIKE}|really|to|have|go|going|back|of|any|more|a fan|keen on|in the mood for))*"
    r" (?:(?:that|it|those|them|these|there|another|the same)(?: one)?(?: again)?|again)"
    r"(?: (?:please|thanks|today|tonight|now|anymore|either|this time))*"
    rf"|no thanks?(?: you)?|no way|no more|said no|(?:rather|definitely|absolutely|please) not){CLAUSE_END}"
    r"|(?:that|it|those|they|which) (?:is|are|s|re) (?:out|off the \w+|a no)" + CLAUSE_END
)
"""A clause that turns down what an earlier one named: "so not that again"."""
CHANGE = (
    r"(?:some|any)\w+ (?:\w+ )?(?:else|different|new)|a change|(?:a different|another) (?:kind|sort|type)"
)
PAST = rf"(?<!not )(?<!never ){_EXPERIENCED}(?! (?:not|enough|hoping|wanting|craving|meaning|dying|told))"
RECENTLY = (
    r"yesterday|already|earlier|last (?:night|time|week\w*)|all (?:week|day)|twice|(?:in a row|running)"
)
ENCORE = r"loved?|liked|enjoyed|same|another|more|again"
LIKEWISE = r"(?:as|so) (?:is|are)|same (?:\w+ )?for|ditto|likewise|let alone"
"""It carries a negation, or a wish, on to the next thing."""
AGREEABLE = (
    r"(?:is|are|s|would be) (?:\w+ )?(?:fine|ok|okay|good|acceptable)|(?:will|would) (?:also )?do|works"
)
"""Said of a second value, it offers a choice."""
INDIFFERENCE = (
    r"(?<!would )not (?:\w+ )?(?:mind|care(?! (?:much )?for)|matter|fussy|fussed|bothered|have to|need to be"
    r"|needed|necessary|important)|no preference"
)
EXCEPTION = r"except|but|bar|barring|unless|besides|(?:apart|aside) from|other than"
SOFTENING = (
    r"ideally|preferably|prefer\w*(?! (?:not|to avoid))|if possible|if you can|bonus|nice to have|optional\w*"
    r"|(?:(?<=not )|(?<=no ))need(?! to)"
)
HABIT = r"usually|normally|always|currently|at the moment|at present|used to"
BACKGROUND = (
    rf"staying|live|living|based|work|coming from|am in|m in|re in|was|were|suggested|recommended|{HABIT}"
    r"|nothing against"
)
"""The clause tells of the person, so a value in it gives way to a rival."""
CORRECTION = r"make (?:that|it)|actually|instead|no wait|second thoughts?|scratch that"
RELATIONS = _set("of from near next beside by under above behind against for with match")
"""What follows one is a point of reference: "south of the centre", "a lamp for my desk"."""
DESCRIBING = r"too|had|(?:it|that|there) (?:is|s|has|does)"
CHOOSING = r"prefer\w*|take|choose|pick"
"""In "take a sofa over a chair" the chair is a point of reference too."""
INSISTENCE = r"must|ha(?:s|ve) to|needs? to (?:be|have|allow|offer)|essential|required?"

_ALIKE = """centre central downtown middle heart midtown, small little compact tiny, large big huge,
    grey gray, sofa couch settee, flat apartment, petrol gasoline, saloon sedan, film movie, shop store,
    british britain uk, american america usa, dutch holland netherlands, french france, spanish spain,
    portuguese portugal, greek greece, thai thailand, danish denmark, polish poland, irish ireland,
    swiss switzerland, english england"""
SYNONYMS = tuple(map(_set, _ALIKE.split(",")))
BROADER = {
    narrow: broad
    for broad, narrower in {
        "british": "english england scottish scotland welsh",
        "blue": "navy azure cobalt",
        "red": "crimson scarlet burgundy maroon",
        "grey": "charcoal slate",
        "green": "olive emerald",
    }.items()
    for narrow in narrower.split()
}
"""The encoder cannot tell these from mere neighbours, such as Danish and Swedish."""
OPPOSED = {"centre": r"outskirts|suburbs?|suburban|out of town|edge of (?:the )?(?:town|city)"}
REGION = (
    r"(?:(?:north|south)[ -]?)?(?:north|south|east|west)(?:ern)?[ -][a-z]{2,}(?:[ice]an|ese)"
    r"|(?:middle|far)[ -]eastern"
)
"""One name, in which the point of the compass says nothing of where a thing is: "South Indian"."""

PROPER_ADJECTIVE = rf"\w{{3,}}(?:an|ese|ish)|{REGION}"
KIND_NAMES = _set("type category kind class genre")
"""Attributes that say what a thing is."""
