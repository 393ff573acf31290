"""A date as people write it, in English or French."""

_MONTH = (
    r"(?:jan(?:uary|vier|v)?|feb(?:ruary)?|fev(?:rier|r)?|mar(?:ch|s)?|apr(?:il)?|avr(?:il)?|ma[yi]|june?|juin"
    r"|july?|juil(?:let)?|aug(?:ust)?|aout|sep(?:tember|tembre|t)?|oct(?:ober|obre)?|nov(?:ember|embre)?"
    r"|dec(?:ember|embre)?)(?![a-z])\.?"
)
_DAY = (
    r"(?:\d\d?(?:st|nd|rd|th|er)?|premier|(?:the )?(?:(?:twenty|thirty)[ -])?"
    r"(?:first|second|third|[a-z]{3,8}th))"
)
_YEAR = r"(?:(?:19|20)\d\d|'?\d\d(?![:\d]))"
DATE = (
    rf"(?i:\d\d?[/. -]\d\d?[/. -](?:19|20)?\d\d|(?:19|20)\d\d[/.-]\d\d?[/.-]\d\d?|"
    rf"(?:19|20)\d{{6}}|\d{{4}}(?:19|20)\d\d"
    rf"|{_DAY}(?: of |[ /-])?{_MONTH}(?:,?[ /-]?{_YEAR})?|{_MONTH} {_DAY}(?:,? {_YEAR})?"
    rf"|{_MONTH} (?:19|20)\d\d)(?!\d)"
)
