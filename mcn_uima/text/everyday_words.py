"""Everyday words: those that are frequent in general English, by the library `wordfreq`.

Few of them are medical terms, so those that are can be listed. The lists here were model-written,
from a reading of all the words that are frequent enough.
"""

from functools import cache

from mcn_uima.text import words_of

_LEAST_FREQUENCY = 6.3e-6
"""About the 9,000 commonest words have it."""

SUBSTANCES = words_of(
    """
    acid agent air alcohol aluminum apple bacon banana bean bee beef beer berry blood bread butter
    calcium cannabis cap carbon cereal cheese chemical cherry chicken chocolate cholesterol
    cigarette clay coal cocaine coconut cod coffee coke combination complex compound contrast copper
    corn cotton crack cream crystal dairy diesel diet dioxide dna dope drink drug dust dye egg
    element enzyme extract fat fiber film fish flour fluid food formula fruit garlic gas gasoline
    gel ginger glue gold grain grass gum heroin honey hormone hydrogen ice injection ink insulin ion
    iron juice lamb lead lemon lime liquid liquor marijuana marker material meat med media
    medication medicine medium membrane mercury metal milk mineral mint mixture molecule nickel nut
    oil olive onion orange oxygen particle paste patch peanut pepper petroleum pharmaceutical pill
    plasma plastic platinum poison pork pot potato powder prescription product protein pumpkin
    receptor rice rubber salmon salt sample silicon silk silver smoke soap soda sodium soil solution
    spray steam steel substance sugar supplement suspension tab tablet tea tobacco tomato uranium
    vaccine vanilla vector vegetable vitamin vodka water wax weed wheat wine wood wool
    """
)
BODY_PARTS = words_of(
    """
    abs anal anatomy ankle arch arm atlas back base beard belly blood body bone bottom brain branch
    breast bridge butt canal cap cardiac cell cellular cement chamber cheek chest chin circulation
    colony column cone cord crown dental digit digital disc disk ear egg elbow eye face facial fat
    feet fiber finger fist flesh fluid fold foot forehead gene gum gut hair hand head heart heel hip
    horn immune jaw joint kidney knee lap left leg lens lid lining lip liver lower lung margin
    matrix membrane milk mouth muscle nail neck nerve node nose oral orbit organ palm pelvis penis
    plasma pupil radius region rib ridge right rod root seat shaft shoulder side site skeleton skin
    skull sole sperm spinal spine stomach stool surface sweat system tail tear teeth temple throat
    thumb tissue toe tongue tooth trunk tube upper urine vagina valve vessel waist wall wrist
    """
)
DISORDERS = words_of(
    """
    abortion abuse accident addicted addiction aid alcoholic anger anxiety anxious arrest assault
    attack autism bacteria bald bite bleeding blind block boil break breakdown broken burn burned
    burning cancer chill cluster cold collapse complication concussion confused confusion cough
    covid crush cut damage deaf death decay defect deficit depressed depression diabetes disability
    disease disorder distress drunk epidemic failure fall fatigue fever fit flu fracture growth harm
    headache hiv illness infected infection infectious inflammation injured injury insult leak mass
    nervous obesity pain panic plague poisoning pregnancy pregnant progression rape reaction
    rejection scar scratch shock sick sickness sore sting strain stress stroke suicide syndrome tear
    torn torture trauma tumor viral virus weakness wound wounded
    """
)
_SHORT_WORDS = words_of(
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
    jan feb mar apr jun june jul july aug sep sept oct nov dec mon tue wed thu fri
    """
)
"""Everyday words, titles and dates of up to four letters. Frequencies cannot tell those from
acronyms such as "hiv"."""


def is_common_word(text: str) -> bool:
    """Whether the text is an everyday word and no acronym, and is not written in capitals."""
    word = text.lower().rstrip(".")
    if not (text[1:].islower() and word.isalpha()):
        return False
    return is_listed(word, _SHORT_WORDS) or (len(word) > 4 and is_everyday_word(word))


def is_english_word(word: str) -> bool:
    """Whether it is one of the 30,000 commonest, and so is no typo."""
    return word in _frequencies()


def is_everyday_word(word: str) -> bool:
    return _frequencies().get(word.lower(), 0) >= _LEAST_FREQUENCY


def is_listed(word: str, words: frozenset[str]) -> bool:
    """Whether the word or its singular is in one of the lists."""
    word = word.lower()
    singulars = (word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y")
    return word in words or not words.isdisjoint(singulars)


@cache
def _frequencies() -> dict[str, float]:
    from wordfreq import get_frequency_dict  # only runs that meet such a word wait for it

    frequencies: dict[str, float] = get_frequency_dict("en", "small")
    return frequencies
