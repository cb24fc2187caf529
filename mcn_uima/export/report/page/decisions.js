// The reviewer's decisions, with their history, and the mentions that they cover.
//
// A decision is the cells of one row of the overrides file, by the keys of `data.headings`.

const decisions = new Map();
// Each decision that a file may hold. `savedId` is its id in the last file that surely exists.
const exported = new Map();
const undoSteps = [];
const changeListeners = [];

const caseOfText = ({ mention, class: className }) => casesOf(textKey(mention), className)[0];
const caseOf = (decision) =>
  decision.occurrence
    ? casesOf(decision.occurrence.toLowerCase(), decision.class)[0]
    : caseOfText(decision);
const firstDecision = (cases) => cases.map((key) => decisions.get(key)).find(Boolean);

const decisionForText = (entry) => firstDecision(entry.cases);
const decisionForOccurrence = (occurrence, entry) =>
  firstDecision(casesOf(occurrence, entry.class));
const producerIdsOf = (answers) => distinct(answers.flatMap((answer) => answer.before));

// With `mention`, the decision is for that one alone, and carries its context for `train`.
function newDecision(entry, id, mention) {
  const producerIds = producerIdsOf(mention ? [mention.answer] : entry.answers);
  const isConcept = !SPECIAL_ANSWERS.has(id),
    concept = conceptOf(id);
  const isUnchecked = isConcept && !concept.in_model && !producerIds.includes(id);
  const decision = {
    mention: entry.text,
    class: entry.class ?? "",
    id,
    "concept name": (isConcept && concept.name) || "",
    "producer ids": producerIds.join("|"),
    unchecked: isUnchecked ? "yes" : "",
  };
  if (!mention) return decision;
  const { before, text, after } = contextOf(mention),
    begin = lengthOf(before);
  return {
    ...decision,
    mention: text,
    document: mention.document,
    occurrence: mention.occurrence,
    context: before + text + after,
    begin: String(begin),
    end: String(begin + lengthOf(text)),
  };
}

// `changes` pairs a case with its new decision, or with null. Returns the changes that undo them.
function applyChanges(changes) {
  const reverse = changes.map(([key]) => [key, decisions.get(key)]);
  for (const [key, decision] of changes) {
    decisions.delete(key); // so that the newest decision is the last
    if (decision) decisions.set(key, decision);
  }
  return reverse;
}

// `description` names the step when it is undone. `onUndo` reverses whatever else it did.
function changeDecisions(changes, description, onUndo) {
  undoSteps.push({ reverse: applyChanges(changes), description, onUndo, address: location.hash });
  announceChange();
}

function undoLastChange() {
  const step = undoSteps.pop();
  applyChanges(step.reverse);
  step.onUndo?.();
  announceChange();
  return step;
}

let textsWithSingleDecisions = new Set();

function announceChange(isFromStorage = false) {
  const singles = [...decisions.values()].filter((decision) => decision.occurrence);
  textsWithSingleDecisions = new Set(singles.map(caseOfText));
  for (const listener of changeListeners) listener(isFromStorage);
}

// The entry's mentions that have a decision of their own, which wins over the text's.
function singlyDecided(entry) {
  if (!entry.cases.some((key) => textsWithSingleDecisions.has(key))) return [];
  return mentionsOf(entry).filter(({ occurrence }) => decisionForOccurrence(occurrence, entry));
}

const coveredMentions = (entry) =>
  decisionForText(entry) ? entry.mentions : singlyDecided(entry).length;

const isDecided = (entry) => coveredMentions(entry) === entry.mentions;

// The ids that a mention with this answer will hold, once it is annotated with this decision.
function idsUnder(id, answer) {
  if (id === CUILESS) return [];
  const isAbsent = conceptOf(id).in_model === false && !answer.before.includes(id);
  return id === KEEP || isAbsent ? answer.before : [id];
}

const changesOutput = (id, answer) => String(idsUnder(id, answer)) !== String(answer.after);

// A decision for a whole text leaves its nested mentions as they are.
const textChangesOutput = (id, answer) => answer.outcome !== "nested" && changesOutput(id, answer);

// A decision that was removed after it went into a file gets a row too, which withdraws it.
function rowsToSave() {
  const removed = [...exported].filter(([key]) => !decisions.has(key));
  const withdrawal = ({ decision }) => ({ ...decision, id: UNDECIDED, "concept name": "" });
  return new Map([...decisions, ...removed.map(([key, record]) => [key, withdrawal(record)])]);
}

const isSaved = (key, decision) => exported.get(key)?.savedId === decision.id;
const countUnsaved = () => [...rowsToSave()].filter((row) => !isSaved(...row)).length;

function markExported(rows, { surelySaved }) {
  for (const [key, decision] of rows) {
    exported.set(key, {
      decision,
      savedId: surelySaved ? decision.id : exported.get(key)?.savedId,
    });
  }
}

const asChanges = (rows) => [...rows].map(([key, row]) => [key, row.id === UNDECIDED ? null : row]);

// Back to the decisions that the page was made with.
function resetDecisions() {
  const rows = earlierDecisions.map((decision) => [caseOf(decision), decision]);
  decisions.clear();
  exported.clear();
  applyChanges(asChanges(rows));
  markExported(rows, { surelySaved: true });
}

resetDecisions();
