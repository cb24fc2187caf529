// The overrides file, to and from decisions. `corpora/overrides.py` reads it by the same rules.

const FILE_COLUMNS = {
  mention: "text",
  class: "class",
  id: "id",
  "concept name": "concept_name",
  "producer ids": "producer_ids",
  unchecked: "id_unchecked",
  document: "document",
  context: "context",
  begin: "begin",
  end: "end",
  occurrence: "occurrence_key",
  reviewer: "reviewer",
  "decided at": "decided_at",
  replaces: "replaces",
  seen: "seen_decisions",
};
const KEYWORDS = new Map([CUILESS, KEEP, UNDECIDED].map((word) => [headingOf(word), word]));
const LINES_NAMED = 20;

function overridesText(rows) {
  const cellsOf = (decision) => Object.keys(FILE_COLUMNS).map((column) => decision[column] ?? "");
  return csvText([Object.values(FILE_COLUMNS), ...rows.map(cellsOf)]);
}

// With `mention`, the decision is for that one alone, and carries its context for `train`.
function cellsOfDecision(entry, id, mention) {
  const producerIds = producerIdsOf(mention ? [mention.answer] : entry.answers);
  const isConcept = !SPECIAL_ANSWERS.has(id),
    concept = conceptOf(id);
  const isUnchecked = isConcept && !concept.in_model && !producerIds.includes(id);
  const cells = {
    mention: entry.text,
    class: entry.class ?? "",
    id,
    "concept name": (isConcept && concept.name) || "",
    "producer ids": producerIds.join("|"),
    unchecked: isUnchecked ? "yes" : "",
  };
  if (!mention) return cells;
  const { before, text, after } = contextOf(mention),
    begin = lengthOf(before);
  return {
    ...cells,
    mention: text,
    document: mention.document,
    occurrence: mention.occurrences[0],
    context: before + text + after,
    begin: String(begin),
    end: String(begin + lengthOf(text)),
  };
}

// The id of a cell, after undoing what spreadsheets and pasting do to ids.
function idOfCell(cell, line) {
  const id = cell
    .replace(/\p{Cf}/gu, "")
    .replace(/^=(?=")/, "")
    .replace(/^['‘’“”" ]+|['‘’“”" ]+$/g, "");
  const known = modelId(id) ?? (id === "-1" ? CUILESS : KEYWORDS.get(headingOf(id)));
  if (known) return known;
  if (/^\d(?:[.,]\d+E\+?|E\+)\d+$/i.test(id)) {
    throw new FileError(
      `line ${line}: a spreadsheet rounded the id to ${id}. Save the column as text.`,
    );
  }
  const repaired = id.replace(/^(\d{4,15})[.,]0+$/, "$1").replace(/^(?:umls:)?c(\d{7})$/i, "C$1");
  if (!/[\p{L}\d]/u.test(repaired) || /[|+;,]|^#?n\/a$/i.test(repaired)) {
    throw new FileError(`line ${line}: needs the id of one concept, or CUI-less.`);
  }
  return repaired;
}

function decisionOfRow({ line, cells }) {
  if (!cells.mention) throw new FileError(`line ${line}: has no mention.`);
  if (cells.occurrence && !/^note-[0-9a-f]{16}:\d+-\d+$/i.test(cells.occurrence)) {
    throw new FileError(`line ${line}: its \`occurrence_key\` is not as the review page wrote it.`);
  }
  const id = idOfCell(cells.id, line),
    { name, in_model } = conceptOf(id);
  const isKeyword = [...KEYWORDS.values()].includes(id);
  const isSound = isKeyword || in_model || cells["producer ids"]?.split("|").includes(id);
  return {
    decision: {
      ...cells,
      id,
      unchecked: isSound ? "" : "yes",
      "concept name": isKeyword ? "" : (name ?? cells["concept name"]),
    },
    isUnknown: !isSound && in_model === false && !cells.unchecked,
  };
}

// The file's decisions. Throws a `FileError` if any row is at fault.
function parseOverrides(text) {
  const decisions = [],
    firsts = new Map(),
    unknownLines = [];
  for (const row of readTable(text)) {
    const { decision, isUnknown } = decisionOfRow(row),
      first = firsts.get(caseOf(decision));
    if (isUnknown) {
      unknownLines.push(row.line);
    } else if (!first || isDownloaded(decision)) {
      decisions.push(decision);
      firsts.set(caseOf(decision), { id: decision.id, line: row.line });
    } else if (first.id !== decision.id) {
      throw new FileError(
        `line ${row.line}: gives a second concept to the text of line ${first.line}. Keep one.`,
      );
    }
  }
  if (unknownLines.length) {
    const more = unknownLines.length - LINES_NAMED;
    const lines =
      unknownLines.slice(0, LINES_NAMED).join(", ") + (more > 0 ? ` and ${more} more` : "");
    throw new FileError(
      `line${unknownLines.length > 1 ? "s" : ""} ${lines}: the id is not in the model's vocabulary.`,
    );
  }
  return decisions;
}
