// Reviewers' judgements of the random sample. They measure the run, and correct nothing.
//
// A judgement has the `item` that was judged, and the ids found `right`, or null for "cannot tell".
// Its `judge` is a random id of the browser, so reviewers need no name to be told apart.

const judgements = new Map();
let judge = crypto.getRandomValues(new Uint32Array(2)).join("-");

const judgementKey = ({ item, judge }) => `${item}\n${judge}`;
const ownJudgement = ({ item }) => judgements.get(judgementKey({ item, judge }));

function addJudgement(judgement) {
  const key = judgementKey(judgement);
  if (!(judgements.get(key)?.time > judgement.time)) judgements.set(key, judgement);
}

// The sampled mentions that anyone has judged, each with the `verdicts` of those who could tell.
function judgedMentions() {
  const verdicts = new Map();
  for (const { item, right } of judgements.values())
    verdicts.set(item, [...(verdicts.get(item) ?? []), ...(right ? [right] : [])]);
  return sampled
    .filter(({ item }) => verdicts.has(item))
    .map((mention) => ({ ...mention, verdicts: verdicts.get(mention.item) }));
}

function parseJudgements(text) {
  const isValid = ({ item, judge, time, right }) =>
    [item, judge, time].every((field) => typeof field === "string") &&
    (right === null || Array.isArray(right));
  try {
    const loaded = JSON.parse(text).judgements;
    if (loaded.every(isValid)) return loaded;
  } catch {
    // It is refused below, as any other JSON is.
  }
  throw new FileError("is not a file of judgements from this page's Sample.");
}
