// The notes, with their mentions highlighted, and the panel of the selected mention.

// The text is cut wherever a mention begins or ends, so that mentions can overlap in any way.
function piecesOf(note) {
  const cuts = distinct([
    0,
    lengthOf(note.text),
    ...note.marks.flatMap(({ begin, end }) => [begin, end]),
  ]);
  let open = [],
    nextMark = 0;
  return cuts
    .sort((a, b) => a - b)
    .slice(1)
    .map((end, index) => {
      const begin = cuts[index];
      while (note.marks[nextMark]?.begin === begin) open = [...open, note.marks[nextMark++]];
      open = open
        .filter((mark) => mark.end > begin)
        .sort((a, b) => a.end - a.begin - (b.end - b.begin));
      return { marks: open, end, text: textBetween(note, begin, end) };
    });
}

// How much a mention's outcome matters. Where mentions overlap, the highest gives the colour.
function prominence({ answer }) {
  if (answer.outcome === "nested") return isUnchanged(answer) ? 0 : 2;
  return isUnchanged(answer) ? 1 + answer.reasons.length / 10 : 3;
}

// "corrected" or "accepted" for a mention with a decision, by whether that changes the output.
function reviewState(mark) {
  const isExempt = isNested(mark.answer) || opinionsOnMention(mark).length;
  const decision = isExempt ? decisionForMention(mark) : decisionForText(mark.entry);
  return decision && (changesOutput(decision.id, mark.answer) ? "corrected" : "accepted");
}

const noteLabel = ({ document, view }) =>
  document + (view && view !== "_InitialView" ? `, ${view}` : "");

class Notes {
  title = "Notes";

  constructor() {
    this.search = new NoteSearch("");
    this.filter = searchBox("Search notes by text, concept or name", {
      oninput: () => this.onSearch(),
    });
    this.status = aside();
    this.chooser = make("select", {
      ariaLabel: "Note to show",
      autocomplete: "off",
      onchange: () => drawAddress(this.addressOf(this.search.notes[this.chooser.selectedIndex])),
    });
    const turn = (label, direction) =>
      make(
        "button.small",
        { ariaLabel: `${label} note`, onclick: () => this.turn(direction) },
        label,
      );
    this.body = make("div.note.scroll", { role: "document", ariaLabel: "Note" });
    this.legend = make("div.legend");
    this.panelSlot = make("div.slot");
    const toolbar = make(
      "div.filters",
      {},
      this.filter,
      this.chooser,
      turn("Previous", -1),
      turn("Next", 1),
    );
    this.element = make(
      "div.split.notes",
      { tabIndex: -1 },
      make("section.card.list", {}, toolbar, this.status, this.body, this.legend),
      this.panelSlot,
    );
    this.drawResults();
  }

  onSearch() {
    this.search = new NoteSearch(this.filter.value.trim());
    this.drawResults();
    const found = this.search.notes;
    const note = found.includes(this.note) || !found.length ? this.note : found[0];
    this.note = undefined; // so that it is drawn again, with the new hits
    if (note) drawAddress(this.addressOf(note));
  }

  drawResults() {
    const { notes: found, query } = this.search;
    fill(
      this.chooser,
      found.map((note) => make("option", {}, noteLabel(note))),
    );
    const isSample = notes.length < data.overview.notes;
    fill(
      this.status,
      query && [
        `Found in ${number(found.length)} of ${counted(notes.length, "note")}. `,
        isSample &&
          `The run's other ${number(data.overview.notes - notes.length)} are not on this page.`,
      ],
    );
  }

  addressOf = (note) => addressOf("notes", { note: note.number });

  turn(direction) {
    const found = this.search.notes,
      note = found.at((found.indexOf(this.note) + direction) % found.length);
    if (note) drawAddress(this.addressOf(note));
  }

  count = () =>
    number(notes.length) +
    (notes.length < data.overview.notes ? ` of ${number(data.overview.notes)}` : "");

  draw({ note: noteNumber, mention }) {
    const note = notes[noteNumber] ?? this.note ?? notes[0];
    if (!note) return void fill(this.panelSlot, emptyPanel("No note is on this page."));
    if (note !== this.note) this.open(note);
    const hit = note.marks.find((mark) => this.search.findsMark(mark));
    this.mark = note.marks[mention] ?? this.mark ?? hit ?? note.marks[0];
    for (const { element, marks, end } of this.highlights) {
      const states = marks.map(reviewState),
        ending = states.filter((_, index) => marks[index].end === end);
      element.classList.toggle("current", marks.includes(this.mark));
      element.classList.toggle("corrected", states.includes("corrected"));
      element.dataset.sign = ending.includes("corrected")
        ? "✎"
        : ending.includes("accepted")
          ? "✓"
          : "";
    }
    this.drawPanel();
    const textHit = !hit && mention === undefined && this.body.querySelector(".hit");
    const block = mention === undefined ? "center" : "nearest";
    (textHit || this.body.querySelector(".current"))?.scrollIntoView({ block });
    return { note: note.number, ...(this.mark && { mention: this.mark.number }) };
  }

  open(note) {
    Object.assign(this, { note, mark: undefined, highlights: [] });
    this.chooser.selectedIndex = this.search.notes.indexOf(note);
    fill(
      this.body,
      piecesOf(note).map((piece) =>
        piece.marks.length ? this.highlight(piece) : this.search.highlight(piece.text),
      ),
    );
    const outcomes = Object.fromEntries(note.marks.map(({ answer }) => [answer.outcome, true]));
    const absent = note.mentions - note.marks.length;
    fill(
      this.legend,
      outcomesIn(outcomes).map((name) =>
        make(`mark.${name}`, { title: OUTCOMES[name][1] }, OUTCOMES[name][0]),
      ),
      make("mark.kept.overlap", {}, "Overlapping"),
      note.marks.some(({ status }) => status.negated) && make("mark.kept.negated", {}, "Negated"),
      note.marks.some(({ answer }) => answer.found) && make("mark.linked.added", {}, "Found"),
      make("span", {}, "✎ corrected"),
      make("span", {}, "✓ accepted"),
      absent && make("span", {}, `Not marked: ${counted(absent, "mention")} with rare answers.`),
    );
  }

  // A click takes the mention that gives the colour, and each further click the next.
  highlight({ marks, end, text }) {
    marks = marks.toSorted((a, b) => prominence(b) - prominence(a));
    const onclick = () => this.select(marks[(marks.indexOf(this.mark) + 1) % marks.length]);
    const title = marks.map(({ answer }) => outcomeLabel(answer)).join("\n");
    const element = make(`mark.${marks[0].answer.outcome}`, { onclick, title }, text);
    const flags = {
      overlap: marks.length > 1,
      negated: marks.some(({ status }) => status.negated),
      added: marks.some(({ answer }) => answer.found),
      hit: marks.some((mark) => this.search.findsMark(mark)),
    };
    element.classList.add(...Object.keys(flags).filter((name) => flags[name]));
    this.highlights.push({ element, marks, end });
    return element;
  }

  drawPanel() {
    const { mark } = this;
    this.panel = mark && new Panel(mark.entry, { mark, onDecided: () => this.select(mark) });
    const overlaps = (other) => other !== mark && other.begin < mark.end && mark.begin < other.end;
    const others = this.note.marks
      .filter(overlaps)
      .map((other) =>
        make(
          "button.small",
          { onclick: () => this.select(other) },
          other.entry.text,
          make("small", {}, classLabel(other.entry.class)),
          tag(OUTCOMES[other.answer.outcome][0], other.answer.outcome),
        ),
      );
    this.panel?.parts.evidence.append(
      make(
        "div.others",
        {},
        mark.entry.mentions > 1 &&
          link(
            addressOf("queue", { list: "all", entry: mark.entry.number }),
            "See the other mentions",
          ),
        others.length && [make("h3", {}, "Overlaps"), others],
      ),
    );
    fill(this.panelSlot, this.panel?.element ?? emptyPanel("No mention is marked."));
  }

  select(mark) {
    visit(addressOf("notes", { note: this.note.number, mention: mark.number }), { replace: true });
  }

  step(direction) {
    const mark = this.note?.marks[this.mark?.number + direction];
    if (mark) this.select(mark);
  }
}

sections.set("notes", new Notes());
