"""A negation that a translation has lost or gained.

Each language has two patterns: what surely negates, and what else may carry a negative sense, as "without", "hardly"
and "un-" do. The second kind can make up for a sure one that the other side lacks.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import regex

from engine.text.check import Check, quoted
from engine.text.spans import Span


class _Words(NamedTuple):
    sure: str
    weak: str
    never: str = ""  # phrases that only look like one


_LANGUAGES = {
    "en": _Words(
        r"not|cannot|\w+n['’]t|never|no(?![.,!]| (?:one|doubt|matter|later|less|more than))"
        r"|no[ -]one|nobody|nothing|none|nowhere|neither",
        r"no|nor|without|hardly|barely|scarcely|rarely|seldom|few|little|less|unless|lack\w*|fail\w*|refus\w+"
        r"|den[iy]\w*|declin\w+|stop\w*|avoid\w*|prevent\w*|absen\w+|miss\w*|only|yet|short|beyond|mis(?:tr|und)\w+|wrong\w*|bad\w*|poor\w*|hate\w*"
        r"|ban\w{0,4}|forbid\w*|prohibit\w*|ignor\w+|doubt\w*|instead|rather|except|off|out of|far from|free|too|non\S+"
        r"|un(?!der|it|ion|ivers|iform|cle\b)\w{3,}|\w{3,}less\w*|dis(?!c[ou]|t|pl|ea|h)\w{4,}|i[lmr](?:leg|pos|pat|mor|re)\w+"
        r"|in(?:ab|ac|ad|ap|compl|compe|cons|corr|cred|def|dep|eff|ev|ex|sec|suf|vali|vis|noc|tol)\w+",
        r"not (?:only|just)|or not|if not|not to mention|not least|until\b"
        r"|(?<=, )\w+n['’]t (?:i|you|he|she|it|we|they|there)(?=\?)",
    ),
    "de": _Words(
        r"nicht|nichts|kein(?:e[mnrs]?|s|erlei|eswegs|esfalls)?|nie|niemals|niemand\w*|nirgend\w+|weder",
        r"nein|ohne|kaum|selten|wenig\w*|erst|fehl\w+|mangel\w*|(?:ver)?weiger\w+|falsch\w*|schlecht\w*|verbot\w+"
        r"|bestr[ie]+t\w*|\w*lehn\w+|auf(?:zu|ge)?hör\w+|egal|nicht\w+|miss(?:ach|ling|lung|trau)\w+|\w{3,}(?:los|frei)(?:e[mnrs]?)?"
        r"|un(?!d\b|s\b|ser|ter|ion|ivers|iform)\w{3,}"
        r"|i[lnr](?:legal|akz|offiz|rel|komp)\w*",
        r"nicht nur|oder nicht|nicht wahr(?= ?\?)|nicht zuletzt|wenn nicht (?:gar|sogar)",
    ),
    "fr": _Words(
        r"ne|n(?=['’])",
        r"pas|non\S*|jamais|rien|aucune?|nul\w*|ni|sans|guère|peu|peine|seul\w*|manqu\w+|refus\w+|interdi\w+|ignor\w+"
        r"|absen\w+|évit\w+|mal|mauvais\w*|i[lmnr]\w{3,}[ai]bles?|in(?:con|ut|suf|just|cor|ex|ach)\w+|dés\w{4,}",
        r"n['’]importe|n['’]est-ce pas"
        r"|(?:ne |n['’])(?=(?:(?!pas|plus|jamais|rien|aucun)[^\s,.]+ ){1,4}(?:que\b|qu['’]))",
    ),
    "es": _Words(
        "no|nunca|jamás|tampoco",
        r"ni|nada|nadie|ning[uú]n\w*|sin|apenas|poc[oa]s?|falt\w+|(?:i[mn]|des)\w{5,}",
        "no s[oó]lo|o no",
    ),
    "pt": _Words(
        "não|nunca|jamais",
        r"nem|nada|ninguém|nenhum\w*|sem|mal|pouc[oa]s?|falt\w+|(?:i[mn]|des)\w{5,}",
        "não só|ou não",
    ),
    "it": _Words("non", r"no|mai|né|niente|nulla|nessun\w*|senza|poc[oah]\w?|manc\w+|(?:i[mn]|dis)\w{5,}", "non solo"),
    "ro": _Words(r"nu|n(?=-)", r"nici\w*|nimic|nimeni|fără|ne\w{5,}", "nu numai|nu doar|sau nu"),
    "nl": _Words(
        "niet|geen|nooit|niemand|niets|nergens",
        r"nee|noch|zonder|nauwelijks|pas|on(?!der|s)\w{3,}|\w+lo(?:os|ze)",
        "niet alleen|of niet",
    ),
    "sv": _Words(
        "inte|aldrig|ingen|inget|inga|ingenting|ej",
        r"nej|utan|knappast|varken|sakna\w+|o\w{4,}(?:lig|bar)\w?",
        "inte bara",
    ),
    "da": _Words("ikke|aldrig|ingen|intet", r"nej|uden|næppe|hverken|mangle\w*|u\w{3,}(?:lig|bar)\w?", "ikke kun"),
    "no": _Words("ikke|aldri|ingen|ingenting", r"nei|uten|neppe|verken|mangle\w*|u\w{3,}(?:lig|bar)\w?", "ikke bare"),
    "fi": _Words(
        r"ei(?:vät)?(?:kä)?|emme|ette|en|älä|älkää", r"et|ilman|tuskin|epä\w+|\w+(?:t[oö]n|m[aä]tt[aä])", "ei vain"
    ),
    "pl": _Words("nie", r"nie\w+|nigdy|nic|nikt|żad\w+|bez\w*|brak\w*|ani", "nie tylko"),
    "ru": _Words(
        "не|нет|нельзя",
        r"не\w{3,}|ни\w*|бе[зс]\w*|отсутств\w+|отказ\w+|запрещ\w+|едва|вряд",
        "не только|тем не менее|пока не",
    ),
    "uk": _Words("не|немає", r"не\w{3,}|ні\w*|без\w*|відсутн\w+|заборон\w+", "не (?:тільки|лише)"),
    "el": _Words("δεν?|μην?", r"όχι|ούτε|χωρίς|ποτέ|καν[εέ]\w+|καμία|τίποτα|αδύνατ\w+", "όχι μόνο"),
    "hu": _Words(
        "nem|ne|nincs\\w*|sem", r"soha|senki\w*|semmi\w*|nélkül\w*|tilos|\w+(?:tlan|tlen|talan|telen)\w*", "nem csak"
    ),
    "id": _Words("tidak|tak|bukan|jangan|belum", "tanpa|tiada|kurang|dilarang|gagal", "(?:tidak|bukan) hanya"),
    "vi": _Words(
        "không|chưa|chẳng|đừng",
        "chả|thiếu|cấm|vô|bất|phi",
        r"không (?:chỉ|những|khí|gian)|hàng không|(?:không|chưa)(?= ?\?)",
    ),
    "hi": _Words("नहीं|मत", "न|ना|बिना|इनकार"),
    "ar": _Words(
        r"[وف]?(?:لا|لم|لن|ليس\w{0,2})", r"[وف]?(?:ما|غير|عدم|بعدم|دون|بدون|بلا|ألا|لست\w*)", "لا سيما|لا [يت]زال|لا بد"
    ),
    "he": _Words(r"[וש]?(?:לא|אין|אינ\w{1,2})", "אל|בלי|ללא|אי|אסור|בלתי", "לא רק"),
    "ko": _Words(
        r"\w*(?:않|없|못하|못했|아니|아닙|아닌)\w*|안|못",
        r"\w*(?:마세요|마십시오|말[고아라]|모르|모릅|몰[라랐]|금지)\w*|[불미무비]\w+",
        r"뿐만? 아니라",
    ),
    "zh": _Words(
        "不|没|沒|从未|尚未|并未|未能|未曾|无法|無法|并非|绝非|请勿|切勿",
        "未(?!来)|无|無|非(?!常|洲)|(?<![特分区类级性告])[别別]|勿|(?<!是)否|难以|拒|缺|禁|免|阻止|才",
        r"不(?:过|過|仅|僅|但|断|斷|同(?!意)|少|久|管|论|论|得不|错|幸|禁|然|如|止|只|光|时|列颠|妨|已|惜|懈|乏)|[差要]不多?|对不起|没收|[淹埋出沉吞]没"
        r"|(?P<verb>\p{Han})[不没](?P=verb)",
    ),
    "ja": _Words(
        "ません|ない|なかっ|なくて|なくな|ず(?=[、にとの])",
        "なく|なけれ|なし|なさ|ず|ぬ|まい|[不無否欠禁拒]|未(?!来)|非(?!常|難)|な[。」！よ]|だめ|ダメ|難|初めて|以外|知れ",
        r"(?:なければ|なくては|ないと|ねば|ざるを)(?:なり|なら|いけ|得|え)(?:ません|ない|なかっ|なく|ず)|かも(?:しれ|知れ)(?:ません|ない|なかっ|ず)"
        r"|(?:だけ|ばかり|のみ)(?:で[はも]?なく|ならず)|(?:す[みい]|申し訳(?:あり|ござい))ません|[少危]な(?:い|かっ|く)|にも(?:かか|関)わらず|[必ま]ず|はず|わずか"
        r"|[違]い(?:ない|ありません|なく)|まもなく|間もなく|相変わらず",
    ),
    "th": _Words(
        "ไม่|มิได้|อย่า(?!ง)",
        "ไร้|ปราศจาก|ห้าม|ปฏิเสธ|ขาด|เลิก|หยุด|ผิด|ยาก|เปล่า|มิ(?=ใช่|ให้|ฉะ)|พลาด|ล้มเหลว",
        "หรือไม่|ไม่ว่า|ไม่เพียง|ไม่ใช่(?:แค่|เพียง)|ไม่(?:กี่|นาน)|ไม่เช่นนั้น|(?:เด็ด|ชี้)ขาด",
    ),
}
_LANGUAGES["nb"] = _LANGUAGES["no"]
_UNSPACED = "zh", "ja", "th"
_LONGEST_JUDGED = 12  # words of a source. In a longer one, those languages often negate by idiom alone


def negation_checks(source: str, target: str, languages: tuple[str, str]) -> list[Check]:
    if not all(language in _LANGUAGES for language in languages):
        return []
    ours, theirs = _sure(source, languages[0]), _sure(target, languages[1])
    if len(ours) > len(theirs):
        unexplained = _count(target, languages[1], "weak") - _count(source, languages[0], "weak")
        if len(ours) > len(theirs) + max(0, unexplained):
            which = quoted(source[slice(*ours[0])]) if len(ours) == 1 else "A negation"
            return [Check("negation", f"{which} may have been lost.", (ours[0][0], ours[-1][1]))]
    is_judged = languages[1] not in _UNSPACED or len(source.split()) <= _LONGEST_JUDGED
    if theirs and not ours and is_judged and not _count(source, languages[0], "weak", "never"):
        return [Check("negation", f"The source has nothing like {quoted(target[slice(*theirs[0])])}.", None, theirs[0])]
    return []


@lru_cache(maxsize=4096)  # a text is ranked, and then checked
def _sure(text: str, language: str) -> tuple[Span, ...]:
    return tuple(found.span() for found in _pattern(language, False).finditer(text) if found["sure"])


def _count(text: str, language: str, *groups: str) -> int:
    return sum(any(found[group] for group in groups) for found in _pattern(language, True).finditer(text))


@cache
def _pattern(language: str, has_weak: bool) -> regex.Pattern[str]:
    sure, weak, never = _LANGUAGES[language]
    edge = "" if language in _UNSPACED else r"\b"
    words = f"(?P<sure>{sure})" + f"|(?P<weak>{weak})" * has_weak
    return regex.compile(f"{edge}(?:(?P<never>{never or '(?!)'})|(?:{words}){edge})", regex.IGNORECASE | regex.V0)
