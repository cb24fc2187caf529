// The decisions of all reviewers. `corpora/overrides.py` combines them by the same rules.
//
// A decision is one row of the overrides file, as its cells by the keys of `data.headings`. It says
// who decided, for which case, when, and which earlier decisions it replaces. Nothing else removes
// a decision, so files can be loaded in any order. Rows that remain and differ are a disagreement.
// So are a mention's row and its text's, if they differ and neither was made knowing the other.

const rowsByCase = new Map();
// The `rowKey` of each row that is in a file which surely exists.
const savedRows = new Set();
const undoSteps = [];
const changeListeners = [];
// The `stampOf` each decision that was made since the page was opened.
const madeHere = new Set();
let reviewer = "";

const caseOfText = ({ mention, class: className }) => casesOf(textKey(mention), className)[0];
const caseOf = (row) =>
  row.occurrence ? casesOf(row.occurrence.toLowerCase(), row.class)[0] : caseOfText(row);

// How the column `replaces` names a row.
const stampOf = (row) => `${row.id}@${row["decided at"] ?? ""}`;
const rowKey = (key, row) => `${key}\n${stampOf(row)}`;
const stampsReplacedBy = (row) => (row.replaces ? row.replaces.split("|") : []);
const replaces = (row, other) => stampsReplacedBy(row).includes(stampOf(other));
const hasSeen = (row, other) => (row.seen ?? "").split("|").includes(stampOf(other));
const timeOf = (row) => Date.parse(row["decided at"]) || 0;
const isDownloaded = (row) => "decided at" in row;
const isWithdrawal = (row) => row.id === UNDECIDED && Boolean(row.replaces);
const allRows = () => [...rowsByCase.values()].flat();

// Returns false if the row is out of date: another has replaced it.
function addRow(row) {
  const key = caseOf(row),
    rows = rowsByCase.get(key) ?? [];
  if (rows.some((other) => stampOf(other) === stampOf(row))) return true;
  if (isDownloaded(row) && rows.some((other) => replaces(other, row))) return false;
  // A row that someone wrote is meant as it stands, so it no longer counts as replaced.
  const acknowledge = (other) => ({
    ...other,
    replaces: stampsReplacedBy(other)
      .filter((stamp) => stamp !== stampOf(row))
      .join("|"),
  });
  const others = rows
    .filter((other) => !replaces(row, other))
    .map((other) => (replaces(other, row) ? acknowledge(other) : other));
  rowsByCase.delete(key); // so that the newest case is the last
  rowsByCase.set(key, [...others, row]);
  return true;
}

// Adds rows as one step, which `description` names when it is undone. Returns those out of date.
function addRows(rows, description) {
  const before = distinct(rows.map(caseOf)).map((key) => [key, rowsByCase.get(key)]);
  undoSteps.push({ before, description, address: location.hash });
  const outdated = rows.filter((row) => !addRow(row));
  announceChange();
  return outdated;
}

// The rows with another answer in the other scope: a mention's text's, or a text's mentions'.
function contraryRows(row) {
  const key = caseOfText(row);
  const rows = row.occurrence
    ? (rowsByCase.get(key) ?? [])
    : allRows().filter((other) => other.occurrence && caseOfText(other) === key);
  return rows.filter(({ id }) => id !== row.id && id !== UNDECIDED);
}

// Records this reviewer's decision, in place of all that the page has for its case. Reviewers may
// share a browser, so another's row that is in no file stays. Returns those of them that differ.
function decide(cells, description) {
  const rows = rowsByCase.get(caseOf(cells)) ?? [];
  const spared = rows.filter((row) => (row.reviewer ?? "") !== reviewer && !isSaved(row));
  const stamps = rows
    .filter((row) => !spared.includes(row))
    .flatMap((row) => [...stampsReplacedBy(row), stampOf(row)]);
  const row = {
    ...cells,
    reviewer,
    file: "",
    "decided at": new Date().toISOString(),
    replaces: distinct(stamps).join("|"),
    seen: contraryRows(cells).map(stampOf).join("|"),
  };
  madeHere.add(stampOf(row));
  addRows([row], description);
  return spared.filter((other) => other.id !== row.id && !isWithdrawal(other));
}

function undoLastChange() {
  const step = undoSteps.pop();
  for (const [key, rows] of step.before) rows ? rowsByCase.set(key, rows) : rowsByCase.delete(key);
  announceChange();
  return step;
}

// The name also goes on the decisions that were made in this visit before it was given.
function setReviewer(name) {
  reviewer = name;
  for (const row of allRows()) if (madeHere.has(stampOf(row))) row.reviewer ||= name;
  announceChange();
}

// The rows of a mention's text that dispute the mention's own. An exception made knowingly does not.
function rivalsInScope(own) {
  if (!own[0].occurrence || own[0].id === UNDECIDED || !own.every(timeOf)) return [];
  const rivals = contraryRows(own[0]).filter(timeOf);
  const isKnown = (a) => rivals.some((b) => hasSeen(a, b) || hasSeen(b, a));
  return own.some(isKnown) ? [] : rivals;
}

// For each case with an answer or a disagreement, its rows other than withdrawals, and their rivals.
const opinions = new Map();
const isDisputed = (rows) => rows.some(({ id }) => id !== rows[0].id);
const disagreements = () => [...opinions.values()].filter(isDisputed);
const countDecisions = () => opinions.size - disagreements().length;

function announceChange(isFromStorage = false) {
  opinions.clear();
  for (const [key, rows] of rowsByCase) {
    const standing = rows.filter((row) => !isWithdrawal(row));
    if (standing.some(({ id }) => id !== UNDECIDED))
      opinions.set(key, [...standing, ...rivalsInScope(standing)]);
  }
  for (const listener of changeListeners) listener(isFromStorage);
}

const isSaved = (row, key = caseOf(row)) => savedRows.has(rowKey(key, row));
const countUnsaved = () =>
  [...rowsByCase].filter(([key, rows]) => !rows.every((row) => isSaved(row, key))).length;

function markSaved(rows) {
  for (const row of rows) savedRows.add(rowKey(caseOf(row), row));
}

// Back to the decisions that the page was made with.
function resetDecisions() {
  undoSteps.length = 0;
  rowsByCase.clear();
  savedRows.clear();
  earlierDecisions.forEach(addRow);
  markSaved(earlierDecisions);
}

resetDecisions();
