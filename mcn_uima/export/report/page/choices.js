// The answers that a reviewer can choose among: candidates, or the results of a search.

const SHORTCUTS = new Map([
  [CUILESS, "0"],
  [KEEP, "="],
]);
const SYNONYMS_SHOWN = 4;

// Each concept once, with the scores of `answer` where it has them. What the output holds is first.
function candidatesOf(entry, answer) {
  const candidates = new Map();
  // The producer's CUI stands for the ontology term that has it, which is not listed again.
  const held = entry.answers.flatMap(({ after, concept }) => [...after, concept]);
  const terms = producerIdsOf(entry.answers).map((id) => conceptOf(id).term);
  const isRepeat = (id) => terms.includes(id) && !held.includes(id);
  for (const each of [answer, ...entry.answers]) {
    const scored = [[each.concept, each.similarity, each.probability], ...each.runners_up];
    for (const id of [...each.after, ...each.before, ...scored.map(([id]) => id)].filter(Boolean)) {
      const isSame = ([other]) => other === id || other === conceptOf(id).term;
      const [, similarity, probability] = (each === answer && scored.find(isSame)) || [];
      if (!candidates.has(id) && !isRepeat(id)) candidates.set(id, { id, similarity, probability });
    }
  }
  return [...candidates.values()];
}

// The choice that agrees with the run. There is none for a tie.
function agreeingChoice(answer) {
  if (isFalseHit(answer)) return CUILESS;
  if (answer.reasons.includes("tie")) return undefined;
  if (answer.concept) return answer.concept;
  if (!answer.after.length) return answer.probability === null ? KEEP : CUILESS;
  return isUnchanged(answer) ? KEEP : answer.after[0];
}

const agreeingChoices = (entry) =>
  distinct(entry.answers.filter(({ outcome }) => outcome !== "nested").map(agreeingChoice));

// Nothing is chosen at first if the entry's mentions differ, so that Enter cannot level them.
function initialChoice(entry) {
  const choices = agreeingChoices(entry);
  return choices.length === 1 ? choices[0] : undefined;
}

function choicesFor(entry, answer, query, decidedId) {
  const producerIds = producerIdsOf(entry.answers);
  let choices;
  if (query) {
    const id =
      producerIds.find((each) => each.toUpperCase() === query.toUpperCase()) ?? typedId(query);
    const results = searchConcepts(query).filter((match) => match.id !== id);
    choices = [...(id ? [{ id, isTyped: true }] : []), ...results];
  } else {
    const candidates = candidatesOf(entry, answer);
    const isListed = SHORTCUTS.has(decidedId) || candidates.some(({ id }) => id === decidedId);
    choices = [...(decidedId && !isListed ? [{ id: decidedId }] : []), ...candidates];
  }
  return choices
    .map((choice) => ({ ...choice, isProducers: producerIds.includes(choice.id) }))
    .filter(({ id, isProducers }) => isProducers || conceptOf(id).in_model !== false)
    .map((choice, index) => ({
      ...choice,
      shortcut: !query && index < 9 ? String(index + 1) : "",
    }));
}

const specialChoices = () => [...SHORTCUTS].map(([id, shortcut]) => ({ id, shortcut }));

function conceptDetails({ id, text, isSynonym, isProducers }) {
  const { in_model, synonyms = [], classes = [], codes = [] } = conceptOf(id);
  const otherNames = isSynonym ? [text] : synonyms.slice(0, SYNONYMS_SHOWN);
  const details = [classes.map(classLabel).join(", "), otherNames.join("; "), codes.join(", ")]
    .filter(Boolean)
    .join(" · ");
  return [
    isProducers && tag("producer's"),
    in_model === false && tag("not in the model"),
    in_model === null && !isProducers && tag("unchecked id", "warning"),
    details && make("small", { title: details }, details),
  ];
}

function choiceItem(choice, isChosen, choose) {
  const { id, shortcut, similarity, probability } = choice;
  const isScored = typeof similarity === "number";
  return make(
    "label.choice",
    {},
    make("input", { type: "radio", name: "choice", checked: isChosen, value: id, onclick: choose }),
    shortcut ? keyHint(shortcut) : make("span"),
    make("span.name", {}, conceptLabel(id), !SHORTCUTS.has(id) && conceptDetails(choice)),
    isScored && [
      make("span.figure", { title: GLOSSARY.Score }, similarity.toFixed(2)),
      make("span.meter", {}, bar("linked", probability)),
      make("span.figure", { title: GLOSSARY.Probability }, probability.toFixed(2)),
    ],
  );
}
