"""What is known of each language's spelling without a word list."""

# The letters beyond a to z, the commonest first.
LETTERS = {
    "ca": "àéóèíòçïúü",
    "cs": "íáěéřýčžšůúňťďó",
    "da": "åøæé",
    "de": "üäöß",
    "es": "óíáéñúü",
    "et": "äõüöšž",
    "eu": "ñ",
    "fi": "äöåšž",
    "fr": "éàèêçôîùûâœïëüæÿ",
    "hr": "čšžćđ",
    "hu": "éáöőóíüúű",
    "is": "ðáíþóæöúéý",
    "it": "àèùòìéó",
    "lt": "šėųįžąūčę",
    "lv": "āēīšūņļžķčģ",
    "nl": "ëéïèöü",
    "no": "åøæé",
    "pl": "łęążóśćńź",
    "pt": "ãçéáíóêõúàâô",
    "ro": "ășțîâ",
    "ru": "оеаинтсрвлкмдпуяыьгзбчйхжшюцщэфъё",
    "sk": "áíýčéžšúľťôňďóäĺŕ",
    "sl": "čšž",
    "sv": "äåöé",
    "tr": "ıüşçğö",
}
# Those of names from other languages, the commonest first. A rarer one is no safe guess.
FOREIGN_LETTERS = "éíáñóëïãćčšúžöüäçèřğ"

ONE_LETTER_WORDS = {"fr": "à", "it": "è", "pt": "éà", "is": "áí", "ru": "вияксуоа"}
CAPITALISES_NOUNS = ("de",)
WITH_CEDILLA = str.maketrans("șțȘȚ", "şţŞŢ")

# pyspellchecker has no Romanian. These common words show where each of its letters goes.
ROMANIAN_WORDS = """
și știu știi știe știm știți știa ști știut știri știrile știință științe științific științifică școală școala școli
școlile școlar șef șeful șefii șefa șase șapte șaizeci șaptezeci șaisprezece șaptesprezece șansă șansa șanse șansele
șofer șoferul șoferii șoc șocul șomaj șomajul șomeri ședință ședința șterge ștergeți ștergere ștergerea șters șir șirul
șah șarpe șoarece șosea șoseaua șold șurub șuruburi șablon șantier șampanie
șlefuit șlep șliț șnur șmecher șpagă șuviță șină șuncă ștefan ștampilă șerban șeriful
țară țara țării țări țările țărilor țăran țăranii țărm ține țineți țin ținând ținut ținutul ținem țintă ținta ținte
țigară țigări țigările țigani țesut țesutul țesături țel țelul țeavă țevi țipăt țipa țiței țițeiul țuică țânțar țarul
ăsta ăla ăștia ăia ăstora
în între început înainte înapoi împreună își îți îmi încă însă întotdeauna întrebare închide
când cât câteva până român română românia pământ mâine rând cuvânt sunând vânzare mână pâine sfârșit decât atât
că să dacă după fără către există această două nouă bună vă mă lângă astăzi băiat măsură număr pagină față viață
atenție informații condiții instrucțiuni funcție opțiuni secțiune național națiuni situație poliția piață preț mulți
mulțumesc toți puteți aveți sunteți faceți apăsați conținut conține puțin spațiu siguranță licență garanție protecție
acești aceștia același așa deși totuși oraș orașul ieșire ușă ușor mașină președinte creștere greșit bucurești ești
așteptați fișier fișierul cunoștințe urmează următor păstrați rămâne văzut făcut părinți sănătate hotărâre setări
""".split()  # noqa: SIM905
