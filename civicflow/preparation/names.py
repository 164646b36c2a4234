"""Takes apart the name of a place or an organisation, so that two spellings can be compared."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from civicflow.preparation.matching import plain

SHORT_FORMS = dict(
    pair.split(":")
    for pair in """saint:st sainte:ste fort:ft mount:mt twp:township cnty:county boro:borough corporation:corp
    incorporated:inc limited:ltd company:co dept:department univ:university assn:association assoc:association
    intl:international natl:national svcs:services ctr:center centre:center bros:brothers hosp:hospital
    elem:elementary mfg:manufacturing muny:municipality muno:municipio""".split()  # noqa: SIM905
)
PLACE_KINDS = "county parish borough censusarea municipality municipio city town township village"
LEGAL_FORMS = "inc corp co ltd llc llp lp plc pllc gmbh ag sa bv nv pty"
_KINDS = {*PLACE_KINDS.split(), *LEGAL_FORMS.split()}
_REGION = re.compile(r"(?:,\s*([A-Z]{2})|\s\(([A-Z]{2})\))\s*$")
_BODY = re.compile(
    r"\b(school|academy|elementary|high|college|university|institute|center|hospital|clinic|church|park|library"
    r"|department|office|agency|authority|board|council|committee|commission|district|association|foundation"
    r"|fund|trust|group|holdings|partners|associates|services?|systems|solutions|bank|brothers|sons|and|of|for"
    r"|lake|river|island|beach|springs|falls|creek|heights|valley|airport|station|street|avenue|road)\b"
)
PERSON_COLUMN = re.compile(
    r"\b((first|last|given|family|full|middle|maiden) ?name|surname|forename|person|people|individual)\b"
    r"|^(candidate|officer|official|employee|defendant|inmate|patient|student|teacher|victim|voter|judge|doctor"
    r"|physician|attorney|lawyer|legislator|member|driver|player|author|resident)( name)?$"
)


@dataclass(frozen=True)
class Name:
    words: tuple[str, ...]
    """The name proper: `St. Louis` in `Saint Louis County, MO`."""
    kinds: frozenset[str]
    """The words that say what kind of place or firm it is."""
    region: str
    """The two capitals after a last comma."""

    @property
    def core(self) -> str:
        return "".join(self.words)

    @property
    def is_a_place(self) -> bool:
        return not self.kinds.isdisjoint(PLACE_KINDS.split())

    @property
    def may_be_a_person(self) -> bool:
        """Say whether it has a given name or an initial, and no word for a body or a place."""
        if self.kinds or not 2 <= len(self.words) <= 5 or _BODY.search(" ".join(self.words)):
            return False
        return self.words[0] not in ("st", "ste", "ft", "mt", "san", "santa", "port") and any(
            word in _given_names() or (len(word) == 1 and word.isalpha()) for word in self.words
        )


def parse(written: str) -> Name:
    region = ""
    if (ending := _REGION.search(written)) and (code := (ending[1] or ending[2]).lower()):
        is_a_legal_form = code in ("lp", "ag", "sa", "bv")
        written, region = (written, "") if is_a_legal_form else (written[: ending.start()], code)
    text = re.sub(r"(?<=\b\w)\.(?=\w\b)|'", "", plain(written).replace("&", " and "))
    # Marks are part of a word, though \w leaves them out.
    spelled = re.findall(r"[^\s!-/:-@\[-`{-~«»“”„]+", text.replace("census area", "censusarea"))
    words = [SHORT_FORMS.get(word, word) for word in spelled]
    kinds: set[str] = set()
    words = [word for place, word in enumerate(words) if word != "the" or 0 < place < len(words) - 1] or words
    if "of" in words[:-1] and {*words[: words.index("of")]} - {"and"} <= _KINDS:
        kinds, words = {*words[: words.index("of")]}, words[words.index("of") + 1 :]
    while len(words) > 1 and (words[-1] in _KINDS or (kinds and words[-1] == "and")):
        kinds.add(words.pop())
    return Name(tuple(words), frozenset(kinds - {"and"}), region)


@cache
def _given_names() -> frozenset[str]:
    return frozenset((files(__package__) / "given_names.txt").read_text(encoding="utf-8").split())
