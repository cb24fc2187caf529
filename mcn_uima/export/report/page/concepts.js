// Looks concepts up by id, and searches them by name.

const CUILESS = "CUI-less",
  KEEP = "keep-existing",
  UNDECIDED = "undecided";
const SPECIAL_ANSWERS = new Map([
  [CUILESS, "No concept"],
  [KEEP, "Keep what the producer said"],
  [UNDECIDED, "Leave it to the model"],
]);
const MAX_RESULTS = 30;

const SEARCH_SCOPES = {
  all: "The search finds every concept of the model, by name, synonym or id.",
  preferred_names:
    "The model is too large for its synonyms to fit on this page. The search finds every concept by its preferred name or id.",
  run: "The model is too large to fit on this page. The search finds only concepts that came up in this run. For any other, type its id.",
  page: "This page was made without --model. The search finds only the concepts that it shows. For any other, type its id.",
};
const hasAllIds = ["all", "preferred_names"].includes(data.search_scope);
const SEARCH_LABEL = {
  all: "Search concepts by name, synonym or id",
  preferred_names: "Search concepts by preferred name or id",
  run: "Search concepts of this run only, or type any id",
  page: "Search concepts on this page only, or type any id",
}[data.search_scope];

// An ontology term under one of its several possible CUIs.
const asCui = ({ id, cuis, ...fields }, cui) => ({ ...fields, id: cui, term: id, isMain: false });

const vocabulary = new Map();
for (const { ids, ...fields } of await unpack(data.vocabulary)) {
  const main = { ...fields, id: ids[0], in_model: true, isMain: true };
  for (const id of ids)
    vocabulary.set(
      id,
      fields.cuis?.includes(id) ? asCui(main, id) : { ...main, id, isMain: id === main.id },
    );
}
for (const term of [...concepts.values()]) {
  for (const cui of term.cuis ?? []) if (!concepts.has(cui)) concepts.set(cui, asCui(term, cui));
}

// `in_model` is null if the page cannot tell.
const conceptOf = (id) =>
  concepts.get(id) ?? vocabulary.get(id) ?? { id, in_model: hasAllIds ? false : null };
const nameOf = (id) => SPECIAL_ANSWERS.get(id) ?? conceptOf(id).name ?? id;

function namesOf(ids) {
  const names = ids.map(nameOf),
    count = (name) => names.filter((other) => other === name).length;
  const labels = distinct(names).map((name) =>
    count(name) > 1 ? `${name} (${count(name)} ids)` : name,
  );
  return labels.join(" / ") || "no concept";
}

function conceptLabel(id, name = conceptOf(id).name) {
  if (SPECIAL_ANSWERS.has(id)) return make("span.concept", {}, nameOf(id));
  return make("span.concept", {}, name && `${name} `, make("code", {}, id));
}

// The id as the model spells it, if the page knows that the model has it.
function modelId(written) {
  const bare = written.toUpperCase().replace(/^(MESH|MSH|OMIM|UMLS):/, "");
  const spellings = [written, written.toUpperCase(), bare, `MESH:${bare}`, `OMIM:${bare}`];
  return spellings.find((id) => conceptOf(id).in_model);
}

const shapeOf = (id) => (/^\d{2,}$/.test(id) ? "number" : id.replace(/\d/g, "0"));
const idShapes = new Set(["C0000000", ...[...concepts.keys(), ...vocabulary.keys()].map(shapeOf)]);

// Where the page lacks some of the model's ids, it takes one that has the form of those it knows.
function typedId(typed) {
  const id = typed.toUpperCase().replace(/^UMLS:/, "");
  const isPlausible = !hasAllIds && /\d/.test(id) && idShapes.has(shapeOf(id));
  return modelId(typed) ?? (isPlausible && conceptOf(id).in_model === null ? id : undefined);
}

const searchForm = (text) =>
  ` ${text
    .toLowerCase()
    .normalize("NFD")
    .replace(/\p{M}/gu, "")
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .trim()}`;

let searchIndex;
function buildSearchIndex() {
  const shown = [...concepts.values()].filter(({ in_model }) => in_model);
  const listed = [...vocabulary.values()].filter(({ isMain }) => isMain);
  return [...listed, ...shown].flatMap(({ id, name, synonyms = [] }) =>
    [name, ...synonyms].map((text, rank) => ({
      id,
      text,
      form: searchForm(text),
      isSynonym: rank > 0,
    })),
  );
}

// Each word of the query must start a word of one name. Shorter names come first, so exact ones do.
function searchConcepts(query) {
  searchIndex ??= buildSearchIndex();
  const words = searchForm(query).match(/ \S+/g);
  if (!words) return [];
  const matches = searchIndex.filter(({ form }) => words.every((word) => form.includes(word)));
  matches.sort((a, b) => a.form.length - b.form.length || a.isSynonym - b.isSynonym);
  const best = new Map();
  for (const match of matches) {
    if (best.size === MAX_RESULTS) break;
    if (!best.has(match.id)) best.set(match.id, match);
  }
  return [...best.values()];
}
