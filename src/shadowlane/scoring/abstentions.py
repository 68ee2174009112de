"""The phrases with which an answer declines or is merely polite, in English, German and Chinese."""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns).replace("'", "['’]?"), re.IGNORECASE)


_GAP = r"(?:\w+ ){0,4}?"
_NOT = r"(?:n't| ?not| never)"
_SOURCE = r"(?:contexts?|passages?|documents?|documentation|sources?|texts?|information|excerpts?|knowledge base)"
_QUELLE = r"(?:kontext|text|dokument|quelle|passage|unterlage|information)\w{0,3}"
_CHINESE_SOURCE = "(?:上下文|文档|文中|文本|资料|材料|段落|信息|内容|知识库)"

# Each pattern has the speaker or the sources as its subject: "The plan does not provide refunds" is an answer.
REFUSAL = _any_of(
    rf"(?:^|\b(?:I|we) {_GAP})(?:do|did){_NOT} (?:\w+ )?know\b",
    rf"\b(?:I|we) {_GAP}(?:do|did){_NOT} (?:have|see|find) {_GAP}(?:information|answer|details|data|context|access)",
    rf"(?:^|\b(?:I|we)(?:'m|'re)? {_GAP})(?:(?:can?|could|wo|will){_NOT}|unable to|(?:not|\w+n't) able to) (?:\w+ )?"
    r"(?:answer|say|tell|find|determine|help|assist|confirm|verify|locate|respond"
    rf"|(?:provide|give) {_GAP}(?:answer|response|information|details|advice|instructions|that|this))\b",
    r"(?:^|\bI(?:'m| am) )(?:not (?:\w+ )?(?:sure|certain)|unsure)\b",
    r"(?:^|\b(?:I|we) (?:have|found) |\bthere(?: is|'s| was| are) )(?:no|not enough|insufficient) "
    r"(?:(?:relevant|specific|such|further) )?(?:idea|information|answer|mention|context|results?|documents?)"
    r"(?=\W*$| (?:about|on|in|of|to|for|regarding|found|available|provided|given|is|was|were)\b)",
    rf"\b{_SOURCE} {_GAP}(?:do|does|did){_NOT} (?:\w+ )?"
    r"(?:say|provide|contain|mention|specify|state|include|answer|cover|address|give|offer|have)\b",
    rf"\b{_SOURCE} (?:\w+ )?(?:contains?|provides?|gives?|has|have|makes?) no (?:\w+ )?(?:information|answer|mention)",
    rf"(?:\bnot|n't) (?:\w+ )?(?:mentioned|provided|stated|specified|found|available|covered|in) {_GAP}{_SOURCE}\b",
    rf"\b(?:can?{_NOT} be|(?:not |im)possible to) (?:answer|determine)\w{{0,2}}"
    rf"(?=\W*$| (?:th\w+ |your )question| (?:from|based on|with|using) {_GAP}{_SOURCE})",
    r"^(?:unknown|unanswerable|n/a|not found|unbekannt|keine ahnung|weiß nicht|未知|不知道|不清楚|不确定)\W*$",
    rf"\b(?:ich wei(?:ß|ss)|wei(?:ß|ss) ich|ich bin mir|bin ich mir) {_GAP}nicht\b",
    rf"\b(?:ich (?:kann|konnte)|(?:kann|konnte) ich) (?:\w+ ){{0,10}}?(?:nicht|nichts|keine?) {_GAP}"
    r"(?:\w{0,2}antworten|sagen|finden|\w{0,6}helfen|geben|bestätigen)\b",
    rf"\b(?:ich (?:habe|finde)|(?:habe|finde) ich|liegen (?:mir|uns)|(?:mir|uns) liegen|es gibt|gibt es) {_GAP}"
    rf"(?:keine|nicht genug|nicht genügend) {_GAP}(?:information|angabe|antwort|ahnung)",
    rf"\b{_QUELLE} {_GAP}keine {_GAP}(?:information|angabe|antwort|auskunft|hinweis)",
    rf"\b{_QUELLE} (?:nicht|nichts) (?:hervor|erwähnt|genannt|enthalten|angegeben|dazu|darüber)\b",
    rf"\bfrage (?:kann|lässt sich) (?:\w+ ){{0,8}}?nicht {_GAP}beantworte",
    r"^keine (?:antwort|angaben?|informationen)\b",
    r"我们?\w{0,3}(?:不知道|不清楚|不太?确定)",
    r"(?:^|我们?\w{0,3}|因此|所以|暂时)(?:无法|不能|没法|未能)\w{0,12}?(?:回答|确定|找到|提供|得知|判断|确认|帮)",
    r"(?:^|我们?\w{0,3})(?:没有|未找到|找不到|没找到)\w{0,20}?(?:信息|答案|资料|内容)",
    rf"{_CHINESE_SOURCE}\w{{0,2}}(?:(?:没有?|未|不)(?:明确)?(?:提到|提及|提供|包含|说明|找到|相关|关于|足)|无法(?:回答|确定))",
)

COURTESY = _any_of(
    r"^(?:I(?:'m| am) )?(?:\w+ )?(?:sorry|afraid)\W*$|^(?:I apologi[sz]e|(?:my )?apologies|thanks?(?: you)? for)\b",
    r"\bhope (?:this|that|it) helps\b|^(?:please )?let me know\b|\bif you have (?:\w+ ){0,2}questions\b",
    r"^(?:(?:es|das) )?tut mir (?:\w+ )?leid\W*$|^entschuldigung\W*$|^ich hoffe\b",
    r"^(?:很|非常)?(?:抱歉|对不起|不好意思|遗憾)\W*$|^希望\w{0,12}帮",
)

# Beside a refusal these say where else to ask. Anywhere else they are advice, and so a claim.
REFERRAL = _any_of(
    r"^(?:please|try|you (?:may|might|could|can) (?:\w+ ){0,2}(?:contact|check|ask|consult|try)|I (?:recommend|suggest)"
    r"|if you|feel free|contact|bitte|wenden sie)\b|^(?:请|建议|如果您|如果你|如需)"
)
