"""Tells from the words around a version whether the writer has it, names it as the cure, or only mentions it.

A mistake must fall on the safe side. Only a version that the writer has can rule out a known issue, so that takes a
clear sign, and any sign of a cure outweighs it. No list of words knows every way to name a cure, so the place counts
too: below the error, people mostly tell what they changed.
"""

import re

from compatgrid.project.pasted.reading import Standing

REACH = 300  # characters on either side of a version
HEADING_WORDS = 5  # a longer heading is more likely a report's title


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{'|'.join(words.split())})(?![a-z])".replace("~", r"\s+"), re.IGNORECASE)


# In these lists a tilde stands for white space.
_CURE = _any_of(
    r"""work(?:s|ed|ing|around)? fine ok(?:ay)? good fix(?:e[sd]|ing)? (?:re)?solv(?:e[sd]?|ing) solution cure[sd]?
    downgrad\w+ revert\w* roll\w*~?back back~to pin(?:ned|ning)? go(?:es|ne)?~away went~away gone disappear\w*
    help(?:s|ed) pass(?:es|ed) succe(?:ed\w*|ss|ssful) successfully(?!~(?:un)?installed) avoid\w* instead
    recommend\w* suggest\w* the~trick
    (?:no|without)~(?:any~|such~|more~)?(?:error|problem|issue|trouble)s? (?:up(?:grade|date)|switch)(?=~\S+~to|~to)
    rid~of ✅ ✔
    (?:\w*not|\w*n't|never)~(?:happen|occur|appear|fail|crash|reproduce|affected) unaffected 解决 降级 降为 正常"""
)
_NO_CURE = _any_of(r"(?:\w*n't|not|never|no~longer|stop(?:ped|s))~(?:\w+~)?(?:work|fix|help|solve|resolve)\w* still")
_FAILURE = _any_of(r"fail\w* break\w* broke\w* crash\w* error raise[sd]? throw\w* happens occurs")
_POSSESSION = _any_of(
    r"""(?:i|we)~(?:\w+~)?(?:have|had|use|run) using(?!~cached) running (?:i'm|am|are|we're)~on my our setup
    environment"""
)
_CHANGE = _any_of(r"installed using~cached (?:upgrad|updat|mov|switch)(?:ed|ing)")
_SINCE_THEN = _any_of(r"now meanwhile thanks?")
_NOT_OWN = _any_of(
    r"""you your try tried should could would please need\w* require\w* install if maybe
    previous(?:ly)? before earlier used~to (?:an)?other~(?:machine|computer|environment)"""
)
_REQUEST = _any_of(r"add(?:ed|ing)? chang(?:e|ed|ing) set specify\w* update try should compatible")
_HISTORY = _any_of(r"deprecat\w+ removed introduced dropped added~in prior~to until uninstall\w+ existing~installation")
_BOUND_BEFORE = re.compile(r"\b(?:than|after|beyond|above|below|past|as of|requires) (?:version )?$", re.IGNORECASE)
_NOT_REPRODUCED = _any_of(r"(?:\w*not|\w*n't|unable~to)~repro\w* works~(?:fine~)?(?:for~me|here)")
_ENVIRONMENT = _any_of(
    r"""env(?:ironment)?s? versions? system platform setup info(?:rmation)? details context installed packages
    dependencies libraries freeze list show have using running with my 环境 版本"""
)
# For text in lower case. It has no look-behind, which would slow it down on a long log.
_SIGN_OF_FAILURE = re.compile(
    r"(?:error|exception|fail(?:s|ed|ing|ure)?|crash(?:es|ed|ing)?|hangs|segfaults?|segmentation fault|core dumped)"
    r"(?![\w-])|\.(?:exc|exceptions|errors)\."
)
_END_OF_CLAUSE = re.compile(
    r"[.!?;](?:\s|$)|[(。]|,? (?:but|while|whereas|however|though)\b|, (?:and|which|so)\b"
    r"|(?<=works) and |(?<=works), |(?<=fails), | and (?=(?:it )?(?:fails|breaks|crashes|works|not)\b)"
    r"|, (?=(?:it )?(?:fails|breaks|crashes|works)\b)",
    re.IGNORECASE,
)


def standing_in_sentence(line: str, start: int, end: int, *, is_field: bool, follows_error: bool) -> Standing | None:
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
    if _NOT_OWN.search(clause) or _BOUND_BEFORE.search(before):
        return Standing.MENTIONED
    if _FAILURE.search(clause):
        return Standing.SAID
    if _is_bare_cure(after):
        return Standing.MENTIONED
    if follows_error and (_is_bare_cure(before) or _SINCE_THEN.search(clause)):
        return Standing.MENTIONED
    if _POSSESSION.search(clause):
        return Standing.SAID
    if _CHANGE.search(clause) and not follows_error:
        return Standing.SAID
    return Standing.MENTIONED


def _is_bare_cure(words: str) -> bool:
    """Whether they tell of a cure and name no version for it, as the second sentence of "I have 1.0. That fixed it"."""
    return names_cure(words) and not re.search(r"\d\.\d", words)


def names_cure(text: str) -> bool:
    """Whether the words say that something works, or advise a change."""
    return bool(_CURE.search(text)) and not _NO_CURE.search(text)


def may_advise(line: str) -> bool:
    """Whether the versions below this line may be ones that someone is told to use."""
    end = line[-REACH:]
    return names_cure(end) or bool(_REQUEST.search(end))


def doubt_below(line: str, *, follows_error: bool) -> Standing | None:
    """Judges the versions below a line such as "This works for me:". Returns None if it casts no doubt on them."""
    end = line[-REACH:].rstrip("* ")
    last_clause = _END_OF_CLAUSE.split(end.rstrip(".!"))[-1]
    is_heading = end.startswith("##") and len(end.split()) <= HEADING_WORDS
    if names_cure(last_clause) and (is_heading or end.endswith(":")):
        return Standing.CURE
    if follows_error and (names_cure(last_clause) or _NOT_REPRODUCED.search(end)):
        return Standing.MENTIONED
    return None


def introduces_environment(line: str) -> bool:
    """Whether the line says that the writer's versions come next."""
    return bool(_ENVIRONMENT.search(line[-REACH:]))


def tells_of_failure(line: str) -> bool:
    """Whether the line says that something goes wrong, with or without a traceback."""
    return bool(_SIGN_OF_FAILURE.search(line.lower()))
