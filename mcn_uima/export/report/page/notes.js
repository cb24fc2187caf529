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

const decisionForMark = (mark) =>
  decisionForOccurrence(occurrenceOfMark(mark), mark.entry) ?? decisionForText(mark.entry);

// "corrected" or "accepted" for a mention with a decision, by whether that changes the output.
function reviewState(mark) {
  const decision = decisionForMark(mark);
  const changes = decision?.occurrence ? changesOutput : textChangesOutput;
  return decision && (changes(decision.id, mark.answer) ? "corrected" : "accepted");
}

const noteLabel = ({ document, view }) =>
  document + (view && view !== "_InitialView" ? `, ${view}` : "");

class Notes {
  title = "Notes";

  constructor() {
    this.chooser = make(
      "select",
      {
        ariaLabel: "Note to show",
        autocomplete: "off",
        onchange: () => drawAddress(addressOf("notes", { note: this.chooser.selectedIndex })),
      },
      notes.map((note) => make("option", {}, noteLabel(note))),
    );
    const turn = (label, direction) =>
      make(
        "button.small",
        {
          ariaLabel: `${label} note`,
          onclick: () => visit(addressOf("notes", { note: this.note?.number + direction })),
        },
        label,
      );
    this.body = make("div.note.scroll", { role: "document", ariaLabel: "Note" });
    this.legend = make("div.legend");
    this.panelSlot = make("div.slot");
    const toolbar = make("div.filters", {}, this.chooser, turn("Previous", -1), turn("Next", 1));
    this.element = make(
      "div.split.notes",
      { tabIndex: -1 },
      make("section.card.list", {}, toolbar, this.body, this.legend),
      this.panelSlot,
    );
  }

  count = () =>
    number(notes.length) +
    (notes.length < data.overview.notes ? ` of ${number(data.overview.notes)}` : "");

  draw({ note: noteNumber, mention }) {
    const note = notes[noteNumber] ?? this.note ?? notes[0];
    if (!note) return void fill(this.panelSlot, emptyPanel("No note is on this page."));
    if (note !== this.note) this.open(note);
    this.mark = note.marks[mention] ?? this.mark ?? note.marks[0];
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
    this.body.querySelector(".current")?.scrollIntoView({ block: "nearest" });
    return { note: note.number, ...(this.mark && { mention: this.mark.number }) };
  }

  open(note) {
    Object.assign(this, { note, mark: undefined, highlights: [] });
    this.chooser.selectedIndex = note.number;
    fill(
      this.body,
      piecesOf(note).map((piece) => (piece.marks.length ? this.highlight(piece) : piece.text)),
    );
    const outcomes = Object.fromEntries(note.marks.map(({ answer }) => [answer.outcome, true]));
    const absent = note.mentions - note.marks.length;
    fill(
      this.legend,
      outcomesIn(outcomes).map((name) =>
        make(`mark.${name}`, { title: OUTCOMES[name][1] }, OUTCOMES[name][0]),
      ),
      make("mark.kept.overlap", {}, "Overlapping"),
      make("span", {}, "✎ corrected"),
      make("span", {}, "✓ accepted"),
      absent && make("span", {}, `Not marked: ${counted(absent, "mention")} with rare answers.`),
    );
  }

  // A click takes the shortest mention there, and each further click the next.
  highlight({ marks, end, text }) {
    const onclick = () => this.select(marks[(marks.indexOf(this.mark) + 1) % marks.length]);
    const { outcome } = (marks.find(({ answer }) => answer.probability !== null) ?? marks[0])
      .answer;
    const title = marks.map(({ answer }) => namesOf(answer.after)).join("\n");
    const element = make(
      `mark.${outcome}${marks.length > 1 ? ".overlap" : ""}`,
      { onclick, title },
      text,
    );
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
