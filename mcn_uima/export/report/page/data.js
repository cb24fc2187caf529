// The run's data: its entries, notes and concepts, unpacked from the page.

const data = JSON.parse(byId("data").textContent);
const entries = [],
  notes = [],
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

for (const line of await unpack(data.run)) {
  for (const decision of line.decisions ?? []) earlierDecisions.push(decision);
  for (const concept of line.concepts ?? []) concepts.set(concept.id, concept);
  for (const entry of line.entries ?? []) {
    const cases = casesOf(textKey(entry.text), entry.class);
    entries.push({ ...entry, number: entries.length, cases, marks: [] });
  }
  if (line.note) notes.push(line.note);
}

const compareNames = new Intl.Collator("en", { numeric: true }).compare;
notes.sort((a, b) => compareNames(a.document, b.document));
for (const [noteNumber, note] of notes.entries()) {
  note.number = noteNumber;
  note.marks = note.marks.map(([begin, end, entryNumber, answerNumber], markNumber) => {
    const entry = entries[entryNumber],
      answer = entry.answers[answerNumber];
    const mark = { note, number: markNumber, begin, end, entry, answer };
    entry.marks.push(mark);
    return mark;
  });
}

// Offsets count code points, but a string's indices count UTF-16 units.
function textBetween(note, begin, end) {
  note.characters ??= /[\ud800-\udfff]/.test(note.text) && [...note.text];
  begin = Math.max(begin, 0);
  return note.characters ? note.characters.slice(begin, end).join("") : note.text.slice(begin, end);
}

const lengthOf = (text) => [...text].length;
const occurrenceOfMark = ({ note, begin, end }) => `${note.key}:${begin}-${end}`;

// The mentions of an entry whose context the page has: its examples, then those in the notes.
function mentionsOf(entry) {
  if (entry.knownMentions) return entry.knownMentions;
  const byOccurrence = new Map();
  for (const answer of entry.answers) {
    for (const example of answer.examples) {
      const { note_key, begin, text } = example;
      const occurrence = `${note_key}:${begin}-${begin + lengthOf(text)}`;
      byOccurrence.set(occurrence, { ...example, occurrence, entry, answer });
    }
  }
  for (const mark of entry.marks) byOccurrence.set(occurrenceOfMark(mark), mentionAt(mark));
  return (entry.knownMentions = [...byOccurrence.values()]);
}

function mentionAt(mark) {
  const { note, begin, end, entry, answer } = mark;
  return {
    document: note.document,
    occurrence: occurrenceOfMark(mark),
    entry,
    answer,
    mark,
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
