// What the page calls things, and how it explains them.

const OUTCOMES = {
  confirmed: ["Confirmed", "It keeps the producer's concept, which the model finds a match."],
  narrowed: ["Narrowed", "The producer gave several concepts, and the model removed some."],
  ambiguous: ["Ambiguous", "Several concepts fit equally well, and the model chose none of them."],
  linked: ["Linked", "The producer gave no concept, and the model added one."],
  changed: ["Changed", "The model replaced the producer's concepts."],
  superseded: [
    "Superseded",
    "UMLS merged the producer's CUI into another, which the output has in its place.",
  ],
  overridden: ["Overridden", "An earlier decision gave the answer."],
  cuiless: ["CUI-less", "The model found no concept that fits."],
  rejected: ["Rejected", "The model found the producer's concepts wrong, and removed them."],
  nested: ["Nested", "A piece of a longer mention, which holds the concept in its place."],
  kept: [
    "Kept",
    "Left alone: the model lacks the producer's concept or cannot beat it, or the run was told to keep it.",
  ],
  deleted: ["Deleted", "Left alone: UMLS has deleted the producer's CUI, and names no successor."],
  not_covered: ["Not covered", "Left alone: the model is not for this class of mention."],
  no_code: ["No code", "Left alone: the model's concept has no code for the IRI prefix."],
  faulty: ["Faulty", "Left alone: the document marks it wrongly."],
};

const LISTS = {
  queue: [
    "To review",
    "Likely false hits come first. The other texts are in order of their mentions, and changed ones and those with several concepts count four times.",
  ],
  false_hit: [
    "Likely false hits",
    "The text seems to be no medical term where it stands, such as a unit or an everyday word.",
  ],
  ambiguous: OUTCOMES.ambiguous,
  several: [
    "Several left",
    "The mention was narrowed, changed or left alone, and still holds several concepts. Usually only one is right.",
  ],
  changed: OUTCOMES.changed,
  outranked: [
    "Outranked",
    "The mention keeps the producer's concept, though the model ranks another higher.",
  ],
  rejected: OUTCOMES.rejected,
  narrowed: OUTCOMES.narrowed,
  uncertain: ["Uncertain", "The model gave a concept, with a low probability."],
  cuiless: [
    "CUI-less",
    "The model found no concept that fits. The output may still hold the producer's.",
  ],
  found: ["Found", "The producer missed these mentions, and mcn-uima added them."],
  all: ["All texts", "Every text on this page, also those that raise no doubt."],
};

// The tag of each list that is a reason to review a mention.
const REASONS = Object.fromEntries(
  Object.entries(LISTS)
    .filter(([name]) => !["queue", "all"].includes(name))
    .map(([name, [title]]) => [name, name === "false_hit" ? "False hit?" : title]),
);

const ASSERTIONS = {
  negated: "negated",
  uncertain: "hedged",
  conditional: "conditional",
  generic: "generic",
  history: "history",
};
const ASSESSORS = {
  producer: "the producer",
  "mcn-uima": "mcn-uima",
  both: "the producer and mcn-uima",
};

// Why the model ruled out the nearest concept.
const CONFLICTS = {
  unit_of_measure: "Here the text seems to be a unit of measure, as in “10 cm”.",
  title: "Here the text seems to be a title, as in “Ms. Jones”.",
  fragment: "Here the text seems to be only a piece of a longer word.",
  everyday_word:
    "Here the text seems to be an everyday word that a concept happens to have as a name.",
  other_sense: "Another sense of the text fits better than the concept's.",
  side: "The nearest concept differs in left or right.",
  negation: "The nearest concept says the opposite.",
  direction: "The nearest concept differs in high or low.",
  number: "The nearest concept has another number.",
  grade: "The nearest concept has another grade.",
  unit: "The nearest concept has another unit.",
  contrast: "The nearest concept has a contrasting word.",
  // Only the tables of earlier releases have these two, and `coordination`.
  "look-alike": "The nearest concept only looks alike.",
  recurrence: "The nearest concept differs in being recurrent.",
  class: "The nearest concept is a disorder, which does not suit the mention's class.",
  acronym: "The nearest concept has the text as an acronym, but here it is not in capitals.",
  coordination: "The text names several things, and no concept covers them all.",
};

const UNSETTLED =
  "train uses no side, and annotate uses a mention's own decision, or else the latest.";

const GLOSSARY = {
  Producer:
    "The program that marked the mentions before this run, such as cTAKES. It often gave them concepts too.",
  Model: "What mcn-uima used in this run to check those concepts, and to add missing ones.",
  Output: "The documents that the run wrote. A decision changes them only when you annotate again.",
  Mention: "One marked place in one note.",
  Text: "All the mentions with the same wording and class. The queue has one entry for each text.",
  Class: "The kind of mention, as the producer saw it, such as a symptom or a drug.",
  Concept: "An entry of the vocabulary. Its id is often a CUI, the id in UMLS.",
  "CUI-less":
    "With no concept. Unless the run was told to clear them, the output still has the producer's concepts where they only score low.",
  "False hit":
    "A mention that is no medical term where it stands: a unit, a title, a piece of a longer word, an everyday word, or an abbreviation in another sense.",
  Found: "A mention that the producer missed, and this run added.",
  Hedged: "The note says that it is possible or suspected. The table calls this “uncertain”.",
  Score: "How well a concept matches the selected mention's text, up to 1.",
  "Ruled out":
    "The concept has no score, since it conflicts with the mention, as in left against right. You can still choose it.",
  Probability:
    "The concept's share among the candidates. It also weighs the words around the mention, so it can be high where the score is low. It is a chance of being right only if the model is calibrated.",
  Override: "A decision in a file, which wins over the model when you annotate with that file.",
  Disagreement:
    "Different decisions for one text or mention, of which neither was made in place of the other. A mention's decision and its text's also disagree, if neither reviewer had seen the other's.",
};
