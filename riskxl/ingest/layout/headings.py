"""Parses a column header into a column name, a part of a range, and units."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum

from riskxl.ingest.layout.translations import translate_header
from riskxl.ingest.layout.vocabulary import RISKS, Vocabulary
from riskxl.notation.numbers import find_currencies
from riskxl.numerics.cache import memoize


class Part(StrEnum):
    """The part of an estimate that a column holds."""

    ENTIRE = ""
    LOW = "low"
    MODE = "most likely"
    HIGH = "high"


_END_NAMES = {
    ("min", Part.LOW): "min",
    ("min", Part.HIGH): "max",
    ("case", Part.LOW): "best case",
    ("case", Part.HIGH): "worst case",
}


@dataclass(frozen=True)
class Units:
    """The units that a header, a map or a unit cell states."""

    multiple: float | None = None  # 1,000 for "($k)".
    per_year: float | None = None  # 12 for "per month".
    percent: bool | None = None  # None where the header does not say.
    currency: str = ""
    scores: bool = False

    def merge_defaults(self, other: Units) -> Units:
        """These units, with each field that is not stated taken from `other`."""
        return Units(
            self.multiple or other.multiple,
            self.per_year or other.per_year,
            other.percent if self.percent is None else self.percent,
            self.currency or other.currency,
            self.scores or other.scores,
        )


@dataclass(frozen=True)
class Heading:
    """A parsed header. Of two headings for one role, that with the lower `rank` is read."""

    name: str  # The register column; empty for a bare "Low" or "Max".
    part: Part = Part.ENTIRE
    end: str = ""  # How an end is worded: "low" (or high), "min" (or max), or "case".
    percentile: float | None = None
    coverage: float | None = None
    units: Units = Units()
    rank: int = 0
    stage: str = ""  # A key of STAGES.

    @property
    def role(self) -> tuple[str, Part]:
        return self.name, self.part

    @property
    def end_name(self) -> str:
        """The word for `part` in a column map, which keeps a hard bound apart from a percentile."""
        return _END_NAMES.get((self.end, self.part), self.part)


def _compile_token_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^ ])(?:{pattern})(?![^ ])")


_PARTS = (
    (
        Part.MODE,
        "",
        _compile_token_pattern(
            "most ?likely( case)?|most probable|ml|mode|likely|best guess|typical"
        ),
    ),
    (Part.LOW, "min", _compile_token_pattern("min|minimum")),
    (Part.HIGH, "min", _compile_token_pattern("max|maximum")),
    (Part.LOW, "case", _compile_token_pattern("best case|optimistic")),
    (Part.HIGH, "case", _compile_token_pattern("worst case|pessimistic")),
    (Part.LOW, "low", _compile_token_pattern("low(er)?( ?bound| end| limit)?|lb|lo|^l$")),
    (Part.HIGH, "low", _compile_token_pattern("(high(er)?|upper)( ?bound| end| limit)?|ub|hi|^h$")),
)
_NUMBER = r"(\d\d?(?:\.\d+)?)"
_INTERVAL = "(?:ci|confidence(?: interval)?|credible interval|interval|range)"
_COVERAGE = _compile_token_pattern(rf"{_NUMBER}(?: %)? {_INTERVAL}|{_INTERVAL} {_NUMBER}(?: %)?")
_PERCENTILE = _compile_token_pattern(
    rf"[pq] ?{_NUMBER}|{_NUMBER}(?: ?(?:th|st|nd|rd))?(?: %)? (?:percentile|pctl?|ile)"
    rf"|{_NUMBER}(?: %| ?th)|(0?5|10|90|95)"
)
_MEDIAN = _compile_token_pattern("median")
_SCORES = _compile_token_pattern("scores?|rating|level|rank|scale|band|[01] (to )?(3|4|5|6|10)")
_PERCENT = _compile_token_pattern("0 (to )?100( %)?|%|percent|percentage|pct")
_FRACTION = _compile_token_pattern("fraction|decimal|0 (to )?1")
_MULTIPLES = {
    1e9: _compile_token_pattern("billions?|bn|mrd"),
    1e6: _compile_token_pattern("millions?|mm?|mn|mio|mln"),
    1e3: _compile_token_pattern(r"thousands?|k|tsd|(1\.?)?000s?"),
    1.0: _compile_token_pattern("units"),
}
_PERIODS = {
    1.0: _compile_token_pattern(
        "(per|a|each|in a|in one) (year|yr|yer|annum)|p a|pa|annual(ly|i[sz]ed)?|yearly|yr"
        "|((over|in) )?(the )?(next )?(12 months|(1|one) year)"
    ),
    4.0: _compile_token_pattern("(per|a) (quarter|qtr)|quarterly"),
    12.0: _compile_token_pattern("(per|a) (month|mo)|monthly"),
    365.25 / 7: _compile_token_pattern("(per|a) week|weekly"),
    365.25: _compile_token_pattern("(per|a) day|daily"),
}
_CURRENCY_CODE = re.compile(r"\b([kKmM]?)([A-Z]{3})([kKmM]?)\b")
_GERMAN_THOUSANDS = re.compile(r"\bT(?=EUR\b|CHF\b|USD\b|€)")
_MAY_BE_CURRENCY = re.compile(
    r"(?:\b(?:US|CA|AU|NZ|HK|MX|NT|SG|CN|JP|[ACRS]))?[$£¥฿\u20a0-\u20bf]"
    r"|(?<![A-Za-z])(?:[A-Z]{3}|usd|eur|gbp|chf|kr|zł|Kč|[Ee]uros?)(?![A-Za-z])"
)
_NOT_CODES = {*RISKS.phrases, "all", "top", "try", "low", "min", "max"}
_FILLER = _compile_token_pattern(
    r"of|in|the|per (event|incident|occurrence)|if it (occurs|happens)|estimated?|estimates|est"
    rf"|^#|value|amount|dollars|euros|pounds|optional|required|assessment|{_INTERVAL}"
)
_TREATMENT = "(mitigations?|controls?|treatments?|response)"
STAGES = {
    "inherent": _compile_token_pattern(
        f"inherent|gross|un(treated|mitigated)|(pre|before|without) ?{_TREATMENT}|pre mitigated"
    ),
    "current": _compile_token_pattern("current"),
    "residual": _compile_token_pattern(
        f"residual|net|(post|after|with) ?{_TREATMENT}|(post )?mitigated|treated"
    ),
}
_QUALIFIER = _compile_token_pattern(
    "|".join((*(stage.pattern for stage in STAGES.values()), "potential|total"))
)
_MAX_HEADER_LENGTH = 80  # Tuned: longer text is a remark.
_QUALIFIED_RANK = 100  # Derived: above any synonym's rank, so "Loss" precedes "Net loss".


@memoize
def normalize_header(header: str) -> str:
    """A header as lower-case words: "lossLow_(5%)" is "loss low 5 %"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[a-zA-Z]{2})(?=\d)", " ", header)
    tokens = re.findall(r"(?:[^\W_]|(?<=\d)[.,](?=\d))+|[%#/]", spaced.casefold())
    return " ".join(tokens).replace("/", "per").replace(",", ".")


def find_currency(text: str) -> str:
    """The currency sign or code in a header or a number format."""
    tokens = (word for word in _MAY_BE_CURRENCY.findall(text) if word.casefold() not in _NOT_CODES)
    return next((found for word in tokens for found in find_currencies(f"1 {word}")), "")


def find_stage(header: str) -> str:
    """The stages that `header` names, such as "residual" or "current residual"; or ""."""
    tokens = normalize_header(translate_header(header))
    return " ".join(name for name, pattern in STAGES.items() if pattern.search(tokens))


@memoize
def read_heading(header: str, vocabulary: Vocabulary) -> Heading | None:
    """Parse `header`, in any known language. Return None unless every token is recognised."""
    if len(header) > _MAX_HEADER_LENGTH:
        return None
    heading = _read_english_heading(header, vocabulary)
    if heading is None and (english := translate_header(header)) != header:
        heading = _read_english_heading(english, vocabulary)
        heading = heading and replace(heading, rank=heading.rank + 1)
    return heading and replace(heading, stage=find_stage(header))


def _read_english_heading(header: str, vocabulary: Vocabulary) -> Heading | None:
    if known := vocabulary.phrases.get(normalize_header(header).replace(" ", "")):
        return Heading(known[0], rank=known[1], units=Units(currency=find_currency(header)))
    heading, tokens = read_qualifiers(header)
    qualified = _QUALIFIER.sub("", tokens)
    phrases = [_FILLER.sub("", qualified), qualified]
    if heading.units.per_year == 1:  # "Annual limit ($M)".
        phrases.append(f"annual {qualified}")
    # "Frequency (TEF)" has two synonyms for one column.
    synonyms = [
        vocabulary.phrases.get(normalize_header(p).replace(" ", "")) for p in header.split("(", 1)
    ]
    found = [vocabulary.phrases.get(phrase.replace(" ", "")) for phrase in phrases]
    if len(synonyms) == 2 and synonyms[0] and synonyms[1] and synonyms[0][0] == synonyms[1][0]:
        found.append(synonyms[0])
    for name, rank in filter(None, found):
        if name in vocabulary.ranged or (heading.part is Part.ENTIRE and not heading.units.scores):
            return replace(heading, name=name, rank=rank + _QUALIFIED_RANK * (qualified != tokens))
    if heading.part is not Part.ENTIRE and vocabulary.ranged and not phrases[0].strip():
        return heading
    return None


@memoize
def read_qualifiers(header: str) -> tuple[Heading, str]:
    """Return the range part and units that `header` states, and its remaining tokens."""
    spaced = _CURRENCY_CODE.sub(r"\1 \2 \3", _GERMAN_THOUSANDS.sub("k ", header))
    currency = find_currency(spaced)
    tokens = normalize_header(
        re.sub(re.escape(currency), " ", spaced, flags=re.I) if currency else header
    )

    def extract_match(pattern: re.Pattern[str]) -> re.Match[str] | None:
        nonlocal tokens
        if found := pattern.search(tokens):
            tokens = " ".join(pattern.sub("", tokens).split())
        return found

    def parse_fraction(found: re.Match[str] | None) -> float | None:
        return float(next(filter(None, found.groups()))) / 100 if found else None

    coverage = parse_fraction(extract_match(_COVERAGE))
    scores = bool(extract_match(_SCORES))
    percentile = parse_fraction(extract_match(_PERCENTILE)) or (
        0.5 if extract_match(_MEDIAN) else None
    )
    units = Units(
        percent=True if extract_match(_PERCENT) else False if extract_match(_FRACTION) else None,
        per_year=next((count for count, period in _PERIODS.items() if extract_match(period)), None),
        multiple=next((size for size, unit in _MULTIPLES.items() if extract_match(unit)), None),
        currency=currency,
        scores=scores,
    )
    part, end = next(
        ((part, end) for part, end, stated in _PARTS if extract_match(stated)), (Part.ENTIRE, "")
    )
    if percentile and part is Part.ENTIRE:
        part = Part.MODE if percentile == 0.5 else Part.LOW if percentile < 0.5 else Part.HIGH
    return Heading("", part, end, percentile, coverage, units), tokens
