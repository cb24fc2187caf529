"""Everyday words: those that are frequent in general English, by the library `wordfreq`.

Few of them are medical terms, so those that are can be listed. The lists here were model-written,
from a reading of all the words that are frequent enough.
"""

from functools import cache

from mcn_uima.text.english import words_of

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
