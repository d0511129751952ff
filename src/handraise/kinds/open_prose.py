"""What a free-form answer says, as sentences, less its layout and its courtesies."""

import re

from handraise.kinds.reading import normalised

_CODE = re.compile(r"```(?:[\w+-]{0,20}\n)?(.*?)(?:```|\Z)|`([^`\n]++)`|(?<= )(--?[A-Za-z]++)", re.S)
_NAME = r"(?-i:(?:M[rsx]s?\. |Dr\. )?[A-Z][\w'’-]{0,30}(?: [A-Z][\w'’-]{0,30}){0,3})"
_GREETING = re.compile(
    rf"(?:hi|hello|hey|dear|good (?:morning|afternoon|evening))"
    rf"(?:,? (?:there|all|team|customer)| (?P<name>{_NAME}))? ?[,!.:\n]\s*+",
    re.I,
)
_SIGN_OFF = re.compile(
    r"(?:\n|(?<=[.!] ))(?:(?:best|kind|warm) (?:regards|wishes)|regards|(?:yours )?sincerely|cheers|best(?=,)"
    rf"|(?:many )?thanks|thank you)(?:,\s{{0,3}}{_NAME}(?:\n{_NAME})?|\n{_NAME})?[,.!]?\Z",
    re.I,
)
# Whole sentences only, from a closed list: "Sorry, we cannot refund it" must stay.
_COURTESY = re.compile(
    r"(?:many )?(?:thanks|thank you)(?: (?:so|very) much| again| a lot)?"
    r"(?: for (?:reaching out|asking|waiting|contacting us|getting in touch|letting us know"
    r"|your (?:patience|message|question|email|understanding)))?"
    r"|(?:i['’]m |i am |we['’]re |we are )?(?:so |very )?(?:sorry|(?:i |we |our )?apologi[sz]es?|apologies) "
    r"(?:about (?:that|this)|to hear (?:that|this)|for (?:the|any) (?:delay|trouble|inconvenience|confusion))"
    r"|(?:great|good) question|(?:i |we )?hope (?:this|that) helps|(?:happy|glad) to help"
    r"|have a (?:nice|great|good|lovely) (?:day|weekend)|is there anything else i can help(?: you)? with\?"
    r"|(?:please )?(?:let (?:me|us) know|feel free to (?:ask|reach out)) if you (?:need (?:anything else"
    r"|(?:any )?(?:more|further) (?:help|assistance))|have (?:any )?(?:(?:more|other|further) )?questions)"
)
_LAYOUT = re.compile(r"^ {0,8}(?:[-*•]|#{1,6}) (?!\d)|(?<![\w*])\*\*(?=\w)|(?<=[\w.:!?])\*\*(?![\w*])", re.M)
_STEP = re.compile(r"^ {0,8}\d{1,2}[.)] (?=\S)", re.M)
_BREAK = re.compile(r"(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.(?<!No\.))(?<=[.!?]) (?![a-z])|\n|(?<=[。！？])")


def code(text: str) -> list[str]:
    """Each code block, code span and command flag, in which case and indentation count."""
    return ["".join(groups).strip("\n") for groups in _CODE.findall(text)]


def addressee(text: str) -> str | None:
    greeting = _GREETING.match(text)
    return greeting["name"] if greeting else None


def sentences(text: str) -> list[str]:
    """The sentences and list items with something to say. An answer that is all courtesy is kept whole."""
    greeting = _GREETING.match(text)
    body = _SIGN_OFF.sub("", text[greeting.end() if greeting else 0 :].replace("\r\n", "\n"))
    if len(_STEP.findall(body)) > 1:
        body = _STEP.sub("", body)
    pieces = (" ".join(piece.split()) for piece in _BREAK.split(_LAYOUT.sub("", body)))
    return [piece for piece in pieces if piece and not _COURTESY.fullmatch(spelling(piece))] or [text]


def spelling(text: str) -> str:
    """One form for texts that differ only in case, spacing and how they end. "5!" is not "5"."""
    return re.sub(r"(?<=[^\W\d])!$", "", normalised(text).rstrip(".。"))
