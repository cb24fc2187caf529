// Reads and writes delimited text, by the rules of `files/delimited.py` in the Python code.

const SEPARATORS = ["\t", ",", ";", "|"];
const MAX_LINES_ABOVE_HEADER = 20;
// A spreadsheet would run a cell that starts like this. After a single quote, it does not.
const FORMULA = `'*[\\s"]*[-+=@\uff0b\uff0d\uff1d\uff20]`;
const BEFORE_FORMULA = new RegExp(`(^|;)(?=${FORMULA})`, "g");
const ESCAPED_FORMULA = new RegExp(`(^|;)'(?=${FORMULA})`, "g");
// A spreadsheet would turn these into numbers, dates or times, as it does 007, 5.0, 1/2 and "Dec 2".
const LIKE_A_NUMBER =
  /^(?=.*\d)(?:\P{L}|e(?![a-z])|[ap]m(?![a-z])|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*(?![a-z]))+$/iu;
const SAFE_NUMBER = /^(?:0|[1-9]\d{0,10})$/;

// An error that the reviewer can act on.
class FileError extends Error {}

function decodeUtf8(bytes) {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new FileError("is not UTF-8 text. Save a spreadsheet as “CSV UTF-8”.");
  }
}

function csvCell(text) {
  const escaped = text.replace(BEFORE_FORMULA, "$1'");
  const isAtRisk =
    text.length < 40 &&
    !escaped.startsWith("'") &&
    !SAFE_NUMBER.test(text) &&
    LIKE_A_NUMBER.test(text);
  // An invisible U+FEFF keeps the cell as text. The readers of this file drop it as white space.
  const cell = isAtRisk ? `\ufeff${escaped}` : escaped;
  return /^[\w-]*$/.test(cell) ? cell : `"${cell.replaceAll('"', '""')}"`;
}

function csvText(rows) {
  // The byte-order mark tells a spreadsheet that this is UTF-8.
  return `\ufeff${rows.map((cells) => `${cells.map(csvCell).join(",")}\r\n`).join("")}`;
}

// Yields the cells of each row, with the number of the line that it starts on.
function* splitRows(lines, separator, firstLine) {
  const text = lines.slice(firstLine - 1).join("\n") + "\n";
  const cellPattern = new RegExp(
    `(?: *"([^"]*(?:""[^"]*)*)" *|([^${separator}\\n]*))([${separator}\\n])`,
    "gy",
  );
  let line = firstLine,
    nextLine = firstLine,
    cells = [];
  for (const [whole, quoted, bare, end] of text.matchAll(cellPattern)) {
    if (separator !== "\t" && bare?.startsWith('"')) {
      throw new FileError(`line ${nextLine}: a quote is not closed. Is the file cut off?`);
    }
    cells.push(squeeze((bare ?? quoted.replaceAll('""', '"')).replace(ESCAPED_FORMULA, "$1")));
    nextLine += whole.split("\n").length - 1;
    if (end === "\n") {
      yield { line, cells };
      [line, cells] = [nextLine, []];
    }
  }
}

const headingOf = (cell) => cell.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

// The index of each known column. Of several headings for one column, the earliest listed wins.
function columnsOf(headings) {
  return Object.entries(data.headings).flatMap(([column, known]) => {
    const heading = known.find((name) => headings.includes(name));
    return heading ? [[column, headings.indexOf(heading)]] : [];
  });
}

function findHeader(lines) {
  for (const [index, text] of lines.slice(0, MAX_LINES_ABOVE_HEADER + 1).entries()) {
    for (const separator of SEPARATORS) {
      const headings = text.split(separator).map(headingOf),
        columns = columnsOf(headings);
      if (["mention", "id"].every((name) => columns.some(([column]) => column === name))) {
        return { line: index + 1, separator, headings, columns };
      }
    }
  }
  throw new FileError("needs a header with `text` and `id`.");
}

// The rows below the header, each with its line and its cells by column.
function readTable(text) {
  const lines = text.split(/\r\n|\r|\n/),
    { line, separator, headings, columns } = findHeader(lines);
  const isHeader = (cells) => String(cells.map(headingOf)) === String(headings);
  const rows = [...splitRows(lines, separator, line + 1)];
  return rows
    .filter(({ cells }) => cells.some(Boolean) && !isHeader(cells))
    .map(({ line, cells }) => {
      if (cells.slice(headings.length).some(Boolean)) {
        throw new FileError(`line ${line}: has more than ${headings.length} columns.`);
      }
      if (cells.length < headings.length && line === lines.length) {
        throw new FileError(`line ${line}: is cut off. If it is whole, end it with a line break.`);
      }
      return {
        line,
        cells: Object.fromEntries(columns.map(([name, i]) => [name, cells[i] ?? ""])),
      };
    });
}
