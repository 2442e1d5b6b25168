"""Tells from the words around a version whether the writer has it, names it as the cure, or only mentions it.

A mistake must fall on the safe side. Only a version that the writer has can rule out a known issue, so that takes a
clear sign, and any sign of a cure outweighs it.
"""

import re

from compatgrid.project.pasted.reading import Standing

REACH = 300  # characters on either side of a version


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{'|'.join(words.split())})(?![a-z])".replace("~", r"\s+"), re.IGNORECASE)


# In these lists a tilde stands for white space.
_CURE = _any_of(
    r"""work(?:s|ed|ing|around)? fine ok(?:ay)? good fix(?:e[sd]|ing)? (?:re)?solv(?:e[sd]?|ing) solution cure[sd]?
    downgrad\w+ revert\w* roll\w*~?back back~to pin(?:ned|ning)? go(?:es|ne)?~away went~away gone disappear\w*
    help(?:s|ed) pass(?:es|ed) succe(?:ed\w*|ss|ssful) successfully(?!~installed) avoid\w* instead
    recommend\w* suggest\w* the~trick
    (?:no|without)~(?:any~|such~)?(?:error|problem|issue|trouble)s? (?:up(?:grade|date)|switch)(?=~\S+~to|~to)
    (?:\w*not|\w*n't|never)~(?:happen|occur|appear|fail|crash|reproduce|affected) unaffected 解决 降级 降为 正常"""
)
_NO_CURE = _any_of(r"(?:\w*n't|not|never|no~longer|stop(?:ped|s))~(?:\w+~)?(?:work|fix|help|solve|resolve)\w* still")
_FAILURE = _any_of(r"fail\w* break\w* broke\w* crash\w* error raise[sd]? throw\w* happens occurs")
_POSSESSION = _any_of(
    r"""ha(?:ve|s|d) using (?:i|we)~use running (?:i|we)~run (?:i'm|am|are|we're)~on installed my our setup environment
    (?:upgrad|updat|mov|switch)(?:ed|ing)"""
)
_NOT_OWN = _any_of(
    r"""you your try tried should could would please need\w* require\w* install if maybe
    previous(?:ly)? before earlier used~to (?:an)?other~(?:machine|computer|environment)"""
)
_REQUEST = _any_of(r"add(?:ed|ing)? chang(?:e|ed|ing) set specify\w* update try should compatible")
_HISTORY = _any_of(r"deprecat\w+ removed introduced dropped added~in prior~to until")
_END_OF_CLAUSE = re.compile(
    r"[.!?;](?:\s|$)|[(。]|,? (?:but|while|whereas|however|though)\b|, (?:and|which|so)\b"
    r"|(?<=works) and |(?<=works), |(?<=fails), | and (?=(?:it )?(?:fails|breaks|crashes|works|not)\b)"
    r"|, (?=(?:it )?(?:fails|breaks|crashes|works)\b)",
    re.IGNORECASE,
)


def standing_in_sentence(line: str, start: int, end: int, *, is_field: bool) -> Standing | None:
    """Judges the version that stands at this place in the line. Returns None if it only dates a change."""
    before = line[max(0, start - REACH) : start]
    after = line[end : end + REACH]
    clause = f"{_END_OF_CLAUSE.split(before)[-1]}{line[start:end]}{_END_OF_CLAUSE.split(after)[0]}"
    if _NO_CURE.search(clause):
        is_attempt = _CURE.search(_NO_CURE.sub("", clause))
        return Standing.MENTIONED if is_attempt else Standing.SAID
    if _CURE.search(clause) or re.match(r"\W*(?:works|working|ok|good|fine)\W*$", after, re.IGNORECASE):
        return Standing.CURE
    if is_field:
        return Standing.FIELD
    if _HISTORY.search(clause):
        return None
    if _NOT_OWN.search(clause):
        return Standing.MENTIONED
    if _FAILURE.search(clause):
        return Standing.SAID
    # The cure may be in the next sentence: "I installed 1.0. That fixed it." If that names a version, it is the cure.
    cure_follows = names_cure(after) and not re.search(r"\d\.\d", after)
    if _POSSESSION.search(clause) and not cure_follows:
        return Standing.SAID
    return Standing.MENTIONED


def names_cure(text: str) -> bool:
    """Whether the words say that something works, or advise a change."""
    return bool(_CURE.search(text)) and not _NO_CURE.search(text)


def may_advise(line: str) -> bool:
    """Whether the versions below this line may be ones that someone is told to use."""
    end = line[-REACH:]
    return names_cure(end) or bool(_REQUEST.search(end))


def introduces_cure(line: str) -> bool:
    """Whether the versions below this line are ones that work, as after "This works for me:"."""
    last_clause = _END_OF_CLAUSE.split(line[-REACH:].rstrip(" .!"))[-1]
    return names_cure(last_clause)
