// The answers that a reviewer can choose among: candidates, or the results of a search.

const SHORTCUTS = new Map([
  [CUILESS, "0"],
  [KEEP, "="],
]);
// The keys 1 to 5 are always the model's ranking, and 6 to 9 the other concepts.
const RANKED_KEYS = 5;
const SYNONYMS_SHOWN = 4;
// The score that the model gives a candidate that it has vetoed.
const RULED_OUT = -1;

const heldIds = ({ entry, answer }) =>
  distinct([answer, ...entry.answers].flatMap(({ after, before }) => [...after, ...before]));

// An ontology term is chosen as one CUI: one that these mentions have, or else any of its own.
function choosableIds(id, mention) {
  const held = heldIds(mention).filter((other) => conceptOf(other).term === id);
  return held.length ? held : (conceptOf(id).cuis ?? [id]);
}

const withoutRepeats = (choices) =>
  choices.filter(({ id }, index) => choices.findIndex((other) => other.id === id) === index);

function candidatesOf(mention) {
  const ranked = mention.ranking.flatMap(([id, similarity, probability]) =>
    choosableIds(id, mention).map((each) => ({ id: each, similarity, probability })),
  );
  const [best, rest] = [ranked.slice(0, RANKED_KEYS), ranked.slice(RANKED_KEYS)];
  const isChoosable = (id) =>
    conceptOf(id).in_model !== false || producerIdsOf(mention.entry.answers).includes(id);
  const held = heldIds(mention)
    .filter(isChoosable)
    .map((id) => rest.find((choice) => choice.id === id) ?? { id });
  const others = withoutRepeats([...held, ...rest]).filter(
    ({ id }) => !best.some((choice) => choice.id === id),
  );
  const numbered = (choices, first) =>
    choices.map((choice, i) => ({ ...choice, shortcut: first + i < 10 ? String(first + i) : "" }));
  return [...numbered(best, 1), ...numbered(others, RANKED_KEYS + 1)].filter(({ id }) =>
    isChoosable(id),
  );
}

function resultsFor(query, mention) {
  const isQuery = (id) => id.toUpperCase() === query.toUpperCase();
  const id = producerIdsOf(mention.entry.answers).find(isQuery) ?? typedId(query);
  const results = [...(id ? [{ id, isTyped: true }] : []), ...searchConcepts(query)];
  return results.flatMap(
    (result) =>
      conceptOf(result.id).cuis?.map((cui) => ({ ...result, id: cui, isTyped: false })) ?? {
        ...result,
        id: choosableIds(result.id, mention)[0],
      },
  );
}

// `decidedIds` are listed too, since they may have come from a search.
function choicesFor(mention, query, decidedIds) {
  const decided = decidedIds.filter((id) => !SPECIAL_ANSWERS.has(id)).map((id) => ({ id }));
  const producerIds = producerIdsOf(mention.entry.answers);
  return withoutRepeats(
    query ? resultsFor(query, mention) : [...candidatesOf(mention), ...decided],
  ).map((choice) => ({
    ...choice,
    isProducers: mention.answer.before.includes(choice.id),
    isUnchecked: conceptOf(choice.id).in_model === null && !producerIds.includes(choice.id),
    isTied: isTie(mention.answer) && mention.answer.after.includes(choice.id),
  }));
}

const specialChoices = () => [...SHORTCUTS].map(([id, shortcut]) => ({ id, shortcut }));

// The choice that agrees with the run. There is none for a tie.
function agreeingChoice(answer) {
  if (isFalseHit(answer)) return CUILESS;
  if (isTie(answer)) return undefined;
  if (answer.concept) return answer.concept;
  if (!answer.after.length)
    return ["cuiless", "rejected", "overridden"].includes(answer.outcome) ? CUILESS : KEEP;
  return isUnchanged(answer) ? KEEP : answer.after[0];
}

const agreeingChoices = (entry) =>
  distinct(entry.answers.filter((answer) => !isNested(answer)).map(agreeingChoice));

// Nothing is chosen at first if the entry's mentions differ, so that Enter cannot level them.
function initialChoice(entry) {
  const choices = agreeingChoices(entry);
  return choices.length === 1 ? choices[0] : undefined;
}

// All that the page can say of a concept's meaning.
function meaningOf(id) {
  const { name, synonyms = [], tuis = [], parents = [] } = conceptOf(id);
  const names = [name ?? id, ...synonyms].map(searchForm);
  return JSON.stringify([names, tuis, parents].map((each) => distinct(each).sort()));
}

// What tells a concept from the `others` in a list. Synonyms that they lack come first.
// A blind list has few codes, since mostly the producer's concepts have them.
function conceptDetails(id, others, { matchedName, isBlind }) {
  const {
    name,
    term,
    synonyms = [],
    classes = [],
    tuis = [],
    parents = [],
    codes = [],
  } = conceptOf(id);
  const theirs = others.flatMap((other) => (other !== id && conceptOf(other).synonyms) || []);
  const names = distinct([matchedName, ...synonyms])
    .filter((each) => each && each.toLowerCase() !== name.toLowerCase())
    .sort((a, b) => theirs.includes(a) - theirs.includes(b));
  const hasCodes = !(isBlind && name);
  const hasTwin = term && others.some((other) => other !== id && conceptOf(other).term === term);
  if (hasTwin && !matchedName) {
    const own = hasCodes ? codes.filter((code) => !code.endsWith(term)) : [];
    return make(
      "small",
      {},
      [`One of the CUIs of ${term}, which the vocabulary does not tell apart`, ...own].join(" · "),
    );
  }
  const alike = others.filter((other) => other !== id && meaningOf(other) === meaningOf(id));
  const types = hasCodes ? tuis.map((tui) => SEMANTIC_TYPES[tui] ?? tui) : [];
  const details = [
    alike.length && `Nothing in its names, types or parents tells it from ${alike.join(", ")}`,
    (types.length ? types : classes.map(classLabel)).join("; "),
    parents.length && `A kind of ${parents.join("; ")}`,
    names.length && `Also ${names.slice(0, SYNONYMS_SHOWN).join("; ")}`,
    hasCodes &&
      distinct([term, ...codes.filter((code) => !code.endsWith(term))].filter(Boolean)).join(", "),
  ]
    .filter(Boolean)
    .join(" · ");
  return details && make("small", { title: details }, details);
}

// Details get a line of their own where the name does not tell the concept from the others.
function choiceItem(choice, choices, isChosen, choose) {
  const { id, shortcut, similarity, probability, text, isProducers, isUnchecked, isTied } = choice;
  const ids = choices.map((other) => other.id);
  const isAlike = (other) => other !== id && searchForm(nameOf(other)) === searchForm(nameOf(id));
  const isDetailed = !SHORTCUTS.has(id) && (isTied || choice.isSynonym || ids.some(isAlike));
  return make(
    isDetailed ? "label.choice.detailed" : "label.choice",
    {},
    make("input", { type: "radio", name: "choice", checked: isChosen, value: id, onclick: choose }),
    shortcut ? keyHint(shortcut) : make("span"),
    make(
      "span.name",
      {},
      conceptLabel(id),
      !SHORTCUTS.has(id) && [
        isProducers && tag("producer's"),
        conceptOf(id).in_model === false && tag("not in the model"),
        isUnchecked && tag("unchecked id", "warning"),
        conceptDetails(id, ids, { matchedName: choice.isSynonym && text }),
      ],
    ),
    similarity !== undefined && [
      similarity === RULED_OUT
        ? make("span.figure", { title: GLOSSARY["Ruled out"] }, "ruled out")
        : make("span.figure", { title: GLOSSARY.Score }, similarity.toFixed(2)),
      make("span.meter", {}, bar("linked", probability)),
      make("span.figure", { title: GLOSSARY.Probability }, probability.toFixed(2)),
    ],
  );
}
