"""Short lists of general English, for comparing a mention's words with a name's.

Everything else that the comparison knows is mined from the vocabulary. See model/lexicon.py.
"""


def words_of(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _groups(text: str) -> list[list[str]]:
    return [group.split() for group in text.split(",")]


STOP_WORDS = words_of("an the of in on at for by with per is are as my due type nos unspecified")
CONJUNCTIONS = words_of("and or versus vs")
NEGATIONS = words_of(
    "no not without lack absent unable inability cannot cant couldnt dont doesnt didnt wont denies"
)
"""Each negates the words that follow it, as "non" negates the one word that follows."""
NEGATING_PREFIXES = ("a", "an", "un", "in", "im", "ir", "il", "dis", "de", "ab", "anti", "pseudo")

NUMBER_WORDS = {
    word: str(value)
    for words in _groups(
        "one two three four five six seven eight nine ten eleven twelve,"
        "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth,"
        "i ii iii iv v vi vii viii ix x xi xii xiii"
    )
    for value, word in enumerate(words, 1)
}
MILLIGRAMS_IN = {"mcg": 1e-3, "ug": 1e-3, "μg": 1e-3, "microgram": 1e-3, "milligram": 1, "mg": 1}
MILLIGRAMS_IN |= {"g": 1e3, "gm": 1e3, "gram": 1e3}

SYNONYMS = _groups(
    "left lt, right rt, unit unt iu, positive pos +, negative neg -,"
    "high higher increase increased elevated elevation raised ↑,"
    "low decrease decreased reduced reduction diminished lowered ↓"
)
"""The first word of each group stands for the others."""
UPWARD = words_of("high excess excessive gain")
DOWNWARD = words_of("low loss lost deficiency insufficient poor")

CONTRASTS = {
    "side": _groups("left right bilateral unilateral"),
    "negation": _groups("positive negative, normal abnormal"),
    "direction": _groups(
        "upper lower middle, anterior posterior, superior inferior, proximal distal,"
        "medial lateral, dorsal ventral, inner outer, internal external, < > ≤ ≥,"
        "ul ll, ue le, uq lq"  # what is left of "RUL" and the like, after the side
    ),
    "grade": _groups(
        "mild moderate severe, acute subacute chronic, benign malignant, primary secondary,"
        "partial complete, major minor, early late"
    ),
    "unit": _groups("mg ml unit meq mmol %"),
    "contrast": _groups(
        "open closed, dry wet, sensitive resistant, arterial venous, systolic diastolic,"
        "male female, congenital acquired, dominant recessive, accidental intentional,"
        "alpha beta gamma, oral intravenous topical, immediate extended, daily weekly monthly,"
        "large small, long short, hot cold, fast slow, much little, many few, low preserved"
    ),
}
"""By kind, groups of words that exclude each other."""

RECURRENCE = words_of(
    "recurrent recurring frequent repeated multiple susceptibility chronic episodes"
)
"""Words that say that something happens more than once."""
DISORDERS = words_of("disease disorder condition dysfunction")
"""Words that say only that something is wrong with the part of the body that they follow."""
FAULTS = DISORDERS | words_of(
    "abnormality anomaly damage defect deficit illness impairment injury involvement lesion "
    "pathology toxicity"
)
"""Each implies a disorder. "Problem" does not: eating problems are no eating disorder."""
DERIVATIONS = _groups(
    "tic sis, tic sy, tic sia, genic genesis, atous a, mata ma, yzed ysis, atory ation"
)
"""An ending, and that of its noun, where the stem changes too: "cyanotic" and "cyanosis"."""
OPERATIONS = ("otomy", "ostomy", "ectomy")
"""Endings that differ by a letter or two, and name different operations."""

COMMON_WORDS = words_of(
    """
    able about ace ache act add after age ago aid aim air all also am an and ant any ape apt arc are
    area arm art as ash ask at ate away baby back bad bag ball ban band bar base bat bay be bear bed
    bee been belt best bet bid big bill bit bite blue body bone book boy bud bug bus but buy by cab
    call came camp can cap car card care case cast cat chair chip clip coat code cold come cop cope
    core cost cow cry cup cure cut dad dam dash date day dead deal deep den did die diet dig dim dip
    dish do doe dog done door dot down drop dry due each ear ease east easy eat edge egg end era eve
    even ever eye face fact fad fail fair fall fame fan far fast fat fear fed fee feel feet few file
    fill find fine fire fish fit five fix flat flow fly fog food foot for form four fox free from
    fun gain game gap gas gave gem get gift gist give go goal gold good got gray gut had half ham
    hand hard has hat have he head heal hear heat held help hem hen her here hi hid high him hip his
    hit hold home hop hope hot hour how hug hut ice idea if ill in into is it item its jam jar jaw
    jet job joy just keep key kid kit knee lab lack lad laid lam lamp land lap last late law lay
    lead leaf led left leg less let lid lie life like line lip list lit live log long look loop lot
    love low mad made mail main make male man many map mark mass mat may me meal mean men mess met
    mid mild mind miss mix mob mode mom mood mop more most move mr ms much mud must my name nap near
    neck need net new next nice nine no nod none nor nose not note now nut oak odd of off oh oil ok
    old on once one only open or our out over own pace pack pad page paid pain pair pal palm pan
    part pass past pat path paw pay pea peak pen per pet pick pie pig pin pit plan play plus pod pop
    port post pot pub pull put race rag rain ram ran rap rare rash rat rate raw read real red rest
    rib rice rich rid ride rim ring rip rise risk road rod role room rose row rub rug run sad safe
    said salt same sap sat save saw say scan sea seat see seen self send set sex shop shot show she
    sick side sign sin sip sit site six size skin slow snap so soap soft some son soon sort span
    spin spot star stay step stop such sum sun sure tab tag take talk tall tan tap tape tar task tea
    team ten term test than that the them then they thin this tie time tin tip to toe told ton too
    top toy trap tree trip try tub tube two type unit up upon us use van vet via wait walk wall want
    war ward warm was wash wave wax way we web week well went were west wet what when who why wide
    will win wish with won word work year yes yet you
    charge chaos crash crest dress faces grace heart large leopard magic marsh press scale shock
    short sleep smart space spade speed stand start state strip think watch water
    jan feb mar apr jun jul aug sep sept oct nov dec mon tue wed thu fri
    """
)
"""Everyday words, titles and dates that are short enough to be spelt like an acronym."""
