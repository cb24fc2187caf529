// The reviewer's decisions. They live in memory only, until they are downloaded.

// By an entry's case, which is the same wherever its text and class appear.
const decisions = new Map();
const vocabulary = data.vocabulary &&
  new Map(data.vocabulary.flatMap(([name, ...ids]) => ids.map((id) => [id, name])));

function decide(entry, concept) {
  if (concept) decisions.set(entry.case, { entry, concept });
  else decisions.delete(entry.case);
  showSaved();
}

const decisionOn = (entry) => decisions.get(entry.case)?.concept;

// Throws what the reviewer should be told.
function typedConcept(typed, offered) {
  const id = typed.trim().replace(/^(?:umls:)?c(\d{7})$/i, "C$1");
  const same = offered.find((concept) => concept.id.toUpperCase() === id.toUpperCase());
  if (same?.valid) return same;
  if (vocabulary || same?.valid === false) {
    const known = [id, id.toUpperCase()].find((one) => vocabulary?.has(one));
    if (!known) throw new Error("The model has no single concept with this id.");
    return { id: known, name: vocabulary.get(known), valid: true };
  }
  if (!/^[\p{L}\d][^\s|+;,]*$/u.test(id)) throw new Error("Type one id, such as C0015967.");
  return { id, name: null, valid: null };
}

// As `as_cell` in the Python code: after a quote, a spreadsheet runs no formula.
function cell(text) {
  const guarded = text.replace(/(^|;)(?='*[\s"]*[-+=@\uff0b\uff0d\uff1d\uff20])/g, "$1'");
  return `"${guarded.replaceAll('"', '""')}"`;
}

function overridesTable() {
  const rows = [...decisions.values()].map(({ entry, concept }) =>
    [entry.text, entry.class ?? "", concept.id].map(cell).join(","),
  );
  // The byte-order mark tells a spreadsheet that this is UTF-8.
  return `\ufeff${["text,class,id", ...rows].join("\r\n")}\r\n`;
}

let downloaded = overridesTable();
const unsaved = () => overridesTable() !== downloaded;

function download() {
  downloaded = overridesTable();
  const href = URL.createObjectURL(new Blob([downloaded], { type: "text/csv" }));
  make("a", { href, download: "overrides.csv" }).click();
  showSaved();
}

function showSaved() {
  const state = unsaved() ? ", not yet downloaded" : decisions.size ? ", downloaded" : "";
  fill(document.getElementById("saved"), counted(decisions.size, "decision") + state);
  document.getElementById("download").disabled = !decisions.size && !unsaved();
}
