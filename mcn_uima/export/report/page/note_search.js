// Searches the notes by their text, their concepts and their documents' names.

const escapeRegExp = (text) =>
  text.replace(/[^\p{L}\p{N}\s]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

class NoteSearch {
  conceptHits = new Map();

  // The query is a phrase, which must start a word.
  constructor(query) {
    this.query = query.toLowerCase();
    const phrase = escapeRegExp(query).replace(/\s+/g, "\\s+");
    this.pattern = new RegExp(`(?<![\\p{L}\\p{N}])(${phrase})`, "iu");
    this.notes = query ? notes.filter((note) => this.findsNote(note)) : notes;
  }

  findsNote(note) {
    return (
      note.document.toLowerCase().includes(this.query) ||
      note.marks.some((mark) => this.findsMark(mark)) ||
      this.pattern.test(note.text)
    );
  }

  // By its text, or by a concept that the output holds for it.
  findsMark({ entry, answer }) {
    if (!this.query) return false;
    return this.pattern.test(entry.text) || answer.after.some((id) => this.findsConcept(id));
  }

  findsConcept(id) {
    if (!this.conceptHits.has(id)) {
      const { name, synonyms = [] } = { ...conceptOf(id), ...vocabulary.get(id) };
      const isHit = [id, name ?? "", ...synonyms].some((text) => this.pattern.test(text));
      this.conceptHits.set(id, isHit);
    }
    return this.conceptHits.get(id);
  }

  highlight(text) {
    if (!this.query) return text;
    return text.split(this.pattern).map((part, i) => (i % 2 ? make("span.hit", {}, part) : part));
  }
}
