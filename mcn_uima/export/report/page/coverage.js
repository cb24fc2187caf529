// Which mentions the decisions cover, and what they would change.

let textsWithSingleDecisions = new Set();
changeListeners.push(() => {
  const singles = [...opinions.values()].map(([row]) => row).filter((row) => row.occurrence);
  textsWithSingleDecisions = new Set(singles.map(caseOfText));
});

const firstOpinions = (cases) => cases.map((key) => opinions.get(key)).find(Boolean) ?? [];
const opinionsOnText = (entry) => firstOpinions(entry.cases);
// `mention` may also be a mark.
const opinionsOnMention = ({ occurrences, entry }) =>
  firstOpinions(occurrences.flatMap((key) => casesOf(key, entry.class)));

// A disagreement is no decision.
const agreed = (rows) => (isDisputed(rows) ? undefined : rows.at(-1));
const decisionForText = (entry) => agreed(opinionsOnText(entry));
const decisionForMention = (mention) => agreed(opinionsOnMention(mention));

// The entry's mentions that have a decision of their own, which wins over the text's.
function singlyDecided(entry) {
  if (!entry.cases.some((key) => textsWithSingleDecisions.has(key))) return [];
  return mentionsOf(entry).filter(decisionForMention);
}

const coveredMentions = (entry) =>
  decisionForText(entry) ? entry.mentions : singlyDecided(entry).length;

const undecidedIn = (list, entry) =>
  mentionsOf(entry).filter((each) => isInList(list, each.answer) && !decisionForMention(each));

// Whether nothing is left to decide here: mentions in other lists, or not on the page, do not count.
const isDecided = (list, entry) =>
  Boolean(decisionForText(entry)) ||
  (singlyDecided(entry).length > 0 && !undecidedIn(list, entry).length);

const producerIdsOf = (answers) => distinct(answers.flatMap((answer) => answer.before));

// The ids that a mention with this answer will hold, once it is annotated with this decision.
function idsUnder(id, answer) {
  if (id === CUILESS) return [];
  const isAbsent = conceptOf(id).in_model === false && !answer.before.includes(id);
  return id === KEEP || isAbsent ? answer.before : [id];
}

const changesOutput = (id, answer) => String(idsUnder(id, answer)) !== String(answer.after);

// A decision for a whole text leaves its nested mentions as they are.
const textChangesOutput = (id, answer) => answer.outcome !== "nested" && changesOutput(id, answer);
