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

// The entry's mentions that have rows of their own, which win over the text's even if disputed.
function withOwnRows(entry) {
  if (!entry.cases.some((key) => textsWithSingleDecisions.has(key))) return [];
  return mentionsOf(entry).filter((mention) => opinionsOnMention(mention).length);
}

const singlyDecided = (entry) => withOwnRows(entry).filter(decisionForMention);

// A decision for a whole text leaves its nested mentions as they are.
const isNested = ({ outcome }) => outcome === "nested";
const nestedIn = (entry) => sum(entry.answers.filter(isNested).map(({ mentions }) => mentions));
const exemptIn = (entry) => withOwnRows(entry).filter(({ answer }) => !isNested(answer));
// How many mentions a decision for the text applies to.
const reachOfText = (entry) => entry.mentions - nestedIn(entry) - exemptIn(entry).length;

const coveredMentions = (entry) =>
  singlyDecided(entry).length + (decisionForText(entry) ? reachOfText(entry) : 0);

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

const textChangesOutput = (id, answer) => !isNested(answer) && changesOutput(id, answer);
