// The run's data: its entries, notes, concepts and sample, unpacked from the page.

const data = JSON.parse(byId("data").textContent);
const entries = [],
  notes = [],
  sampled = [],
  rankings = [],
  statuses = [],
  earlierDecisions = [];
const concepts = new Map();

const fromBase64 = (text) => {
  const binary = atob(text),
    bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
};
const pipe = (content, stream) => new Response(new Blob([content]).stream().pipeThrough(stream));
const inflate = (bytes) => pipe(bytes, new DecompressionStream("deflate")).text();

async function unpack(base64) {
  const lines = (await inflate(fromBase64(base64))).split("\n");
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}

const lengthOf = (text) => [...text].length;
// The keys of a span: first its own, and then one that it shares with any copies of its note.
const occurrencesOf = (noteKeys, begin, end) => noteKeys.map((key) => `${key}:${begin}-${end}`);

function fromExample(example) {
  const { keys, begin, text, ranking, status } = example;
  const occurrences = occurrencesOf(keys, begin, begin + lengthOf(text));
  return { ...example, occurrences, ranking: rankings[ranking], status: statuses[status] };
}

// Its concepts are in the order of their ids, which does not tell whose they are.
function fromSampled(example) {
  const mention = fromExample(example),
    ids = distinct([...example.answer.before, ...example.answer.after]).sort();
  return { ...mention, ids, item: [mention.occurrences[0], example.class, ...ids].join(" ") };
}

for (const line of await unpack(data.run)) {
  for (const decision of line.decisions ?? []) earlierDecisions.push(decision);
  for (const ranking of line.rankings ?? []) rankings.push(ranking);
  for (const status of line.statuses ?? []) statuses.push(status);
  for (const concept of line.concepts ?? []) concepts.set(concept.id, concept);
  for (const entry of line.entries ?? []) {
    const cases = casesOf(textKey(entry.text), entry.class);
    entries.push({ ...entry, number: entries.length, cases, marks: [] });
  }
  if (line.sampled) sampled.push(fromSampled(line.sampled));
  if (line.note) notes.push(line.note);
}

const compareNames = new Intl.Collator("en", { numeric: true }).compare;
notes.sort((a, b) => compareNames(a.document, b.document));
for (const [noteNumber, note] of notes.entries()) {
  note.number = noteNumber;
  note.marks = note.marks.map(([begin, end, entry, answer, ranking, status], markNumber) => {
    const mark = {
      note,
      number: markNumber,
      begin,
      end,
      occurrences: occurrencesOf(note.keys, begin, end),
      entry: entries[entry],
      answer: entries[entry].answers[answer],
      ranking: rankings[ranking],
      status: statuses[status],
    };
    mark.entry.marks.push(mark);
    return mark;
  });
}

const isUnchanged = (answer) => String(answer.before) === String(answer.after);
const isFalseHit = (answer) => answer.reasons.includes("false_hit");
const isTie = (answer) => answer.outcome === "ambiguous" || answer.reasons.includes("several");
const isInList = (list, { reasons, found }) =>
  ({ all: true, queue: reasons.length > 0, found })[list] ?? reasons.includes(list);

// Offsets count code points, but a string's indices count UTF-16 units.
function textBetween(note, begin, end) {
  note.characters ??= /[\ud800-\udfff]/.test(note.text) && [...note.text];
  begin = Math.max(begin, 0);
  return note.characters ? note.characters.slice(begin, end).join("") : note.text.slice(begin, end);
}

// The mentions of an entry whose context the page has: its examples, then those in the notes.
function mentionsOf(entry) {
  if (entry.knownMentions) return entry.knownMentions;
  const examples = entry.answers.flatMap((answer) =>
    answer.examples.map((example) => ({ ...fromExample(example), entry, answer })),
  );
  const mentions = [...examples, ...entry.marks.map(mentionAt)];
  const byOccurrence = new Map(mentions.map((mention) => [mention.occurrences[0], mention]));
  return (entry.knownMentions = [...byOccurrence.values()]);
}

function mentionAt(mark) {
  const { note, begin, end } = mark;
  return {
    ...mark,
    mark,
    document: note.document,
    before: textBetween(note, begin - data.context_length, begin),
    text: textBetween(note, begin, end),
    after: textBetween(note, end, end + data.context_length),
  };
}

// A mention's context on one line, in whole words: the part before it, its text, and the part after.
function contextOf({ before, text, after }, length = data.context_length) {
  const [head, tail] = [[...before].slice(-length), [...after].slice(0, length)];
  const [isHeadCut, isTailCut] = [head.length === length, tail.length === length];
  const left = head.join("").replace(isHeadCut ? /^\S{0,30}\s/ : "", "");
  const right = tail.join("").replace(isTailCut ? /\s\S{0,30}$/ : "", "");
  const spaced = collapse(text);
  return {
    before: collapse(left + (spaced.startsWith(" ") ? " " : "")).trimStart(),
    text: spaced.trim(),
    after: collapse((spaced.endsWith(" ") ? " " : "") + right).trimEnd(),
    isHeadCut,
    isTailCut,
  };
}
