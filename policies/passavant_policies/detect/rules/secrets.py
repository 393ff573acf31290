"""Credentials known by their form."""

import re

from passavant_policies.classes import DataClass
from passavant_policies.detect.rules.rule import Match, Rule

# What each provider's keys begin with. At least 16 random characters follow.
_PREFIXES = r"""
sk- [sr]k_live_ [sr]k_test_ whsec_ gh[pousr]_ github_pat_ glpat- glrt- xox[abeprs]- xapp- AIza ya29\. GOCSPX-
hf_ npm_ pypi- do[opr]_v1_ shp(?:at|ss|ca|pa)_ SG\. sq0(?:atp|csp)- gsk_ xai- pplx- r8_ hv[sb]\. dckr_pat_
lin_api_ ntn_ PMAK- ATATT glsa_ glc_ sntry[su]_ sbp_ sb_secret_ xkeysib- pcsk_ lsv2_ tvly- nvapi- dp\.pt\.
AGE-SECRET-KEY-1
""".split()  # noqa: SIM905
# A value that only stands for a credential, in a template, a manual or source code.
_STAND_IN = re.compile(
    rb"(?i)\$?\{.*\}|<.*>|\[.*\]|%.*%|%s|(?-i:\$[A-Z_]+)|\$\(.*|.*(?:x{6}|\*{3}|\.{3}).*"
    rb"|(?:your|my|votre|ton)[_ -]\D*|(?:os|process|env|self|config|settings|secrets|request|var)\..*"
    rb"|[a-z_.]+[(\[](?:\D*[)\]])?|(?:[a-z_.]+[_.])?(?:pass(?:word)?|secret|token|(?:api)?key)"
)


def is_stand_in(value: bytes) -> bool:
    return len(value) < 200 and _STAND_IN.fullmatch(value) is not None


def _real(match: Match) -> bool:
    return not is_stand_in(match["value"])


def _random(match: Match) -> bool:
    """Words joined by dashes, as in a package's name, are no key."""
    return _real(match) and re.search(rb"\d|[a-z][A-Z]|[A-Z]{8}", match["value"][3:]) is not None


RULES = (
    Rule(
        DataClass.SECRET,
        _PREFIXES,
        r"(?<![A-Za-z\d])(?!sk-[\w-]{18}(?![\w-]))"  # one Nano ID in 260,000 begins so
        rf"(?P<value>(?:{'|'.join(_PREFIXES)})(?=[\w.-]{{0,40}}?[A-Za-z\d]{{10}})"
        r"[\w-]{16,}+(?:\.[\w-]{6,}+)*+=*)",
        _random,
        before=18,
        after=60,
    ),
    Rule(
        DataClass.SECRET,
        [r"A[KS]IA[A-Z\d]{4}", r"dapi[\da-f]{8}", r"key-[\da-f]{8}", r"SK[\da-f]{8}", r"\d:AA", r"-us\d"],
        r"(?<![A-Za-z\d])(?:A[KS]IA[A-Z\d]{16}|(?:dapi|key-|SK)[\da-f]{32}|\d{8,10}:AA[\w-]{33}"
        r"|[\da-f]{32}-us\d\d?)(?![A-Za-z\d])",
        before=38,
        after=40,
    ),
    Rule(  # JSON web tokens, signed or encrypted
        DataClass.SECRET,
        [r"[^A-Za-z\d]eyJ"],
        r"(?<![\w-])eyJ[\w-]{8,}+(?:(?:\.[\w-]*+){1,3}\.[\w-]++|\.eyJ[\w-]++\.?|\Z)",
        before=3,
    ),
    Rule(
        DataClass.SECRET,
        [r"PRIVATE KEY( BLOCK)?-----"],
        r"-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:(?:[^\x1e-]|-"
        r"(?!----))*+-----END [A-Z\d ]{1,40}-----"
        r"|(?:\s*+[A-Za-z\d+/=]{16,}+)*+(?:\s*+[A-Za-z\d+/=]*+(?:\s*+-[\w -]{0,40}+)?(?=\x1e))?)",
        before=60,
        after=0,
    ),
    Rule(  # The password in a connection string or URL
        DataClass.SECRET,
        [r"://[^\s/:@\x1e]*:[^\s/\x1e]+@"],
        r"://[^\s/:@\x1e]{0,64}:(?P<value>[^\s/\x1e]{1,128})@(?=[\w\[])",
        _real,
        before=200,
    ),
    Rule(
        DataClass.SECRET,
        [r"(?i)bearer \S", r"Basic [\w+/]{8}", r"Token \w{8}"],
        r"(?:(?i:bearer)|Basic|Token) (?P<value>[\w.~+/-]{12,}+=*)",
        _random,
        before=14,
    ),
    Rule(  # URLs that are a credential by themselves
        DataClass.SECRET,
        [r"slack\.com/services/", r"/api/webhooks/\d", r"[?&]sig=", r"-Signature="],
        r"(?:slack\.com/services/|/api/webhooks/(?=\d{15})|[?&]sig=|X-(?:Amz|Goog)-Signature=)"
        r"(?P<value>[\w/+=-]{24,}+)",
        _random,
    ),
    Rule(  # On a command line
        DataClass.SECRET,
        [r" (-u|--user) \S+:", r"(mysql|sshpass) "],
        r"(?: (?:-u|--user) [\"']?[\w.@-]{1,64}:(?!\d+\s)|mysql [^\n\x1e]{0,60}?(?<= )-p|sshpass -p )"
        r"[\"']?(?P<value>[^\s\"'\x1e]{4,128})",
        _real,
        before=76,
        after=80,
    ),
)
