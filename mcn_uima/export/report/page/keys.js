// The keys by which a decision applies to mentions. They mirror `case_of` in the Python code.

const BLANKS = /[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+/gu;
const WORD =
  /[\p{L}\p{N}]+|[+<>=%±≤≥↑↓#?]|(?<=[\p{L}\p{N}_(])-(?![\p{L}\p{N}_])|^-|(?<![\p{L}\p{N}_])\.(?=\p{Nd})/gu;
const LONGEST_ACRONYM = 4;

const collapse = (text) => text.replace(BLANKS, " ");
const squeeze = (text) => collapse(text).trim();
const casefold = (text) => text.toUpperCase().toLowerCase().replaceAll("ς", "σ");

// The text's words. Only a likely acronym keeps its case: "MAP" is not "map".
function textKey(text) {
  const count = (pattern) => text.match(pattern)?.length ?? 0;
  const letters = count(/\p{L}/gu),
    capitals = count(/\p{Uppercase}/gu);
  const isAcronym = letters <= 2 || (capitals > 1 && letters <= LONGEST_ACRONYM);
  const plain = (isAcronym ? text : casefold(text))
    .normalize()
    .replace(/[\u2010-\u2014\u2212]/g, "-");
  return plain.match(WORD)?.join(" ") ?? text;
}

function classKey(name) {
  return (name ?? "")
    .replace(/^org\.apache\.ctakes\.typesystem\.type\.textsem\./, "")
    .toLowerCase()
    .replace(/mention$/, "");
}

// For a text's key or an occurrence's: the case with this class, then the case for any class.
const casesOf = (key, className) => [`${key}\n${classKey(className)}`, `${key}\n`];
