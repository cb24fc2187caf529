// The sample of notes. Text is cut wherever a mention begins or ends, so that any can overlap.

function pieces({ text, marks }) {
  const cuts = [...new Set([0, text.length, ...marks.flatMap((mark) => [mark.begin, mark.end])])];
  return cuts.sort((a, b) => a - b).slice(1).map((end, index) => {
    const begin = cuts[index];
    const over = marks.filter((mark) => mark.begin <= begin && end <= mark.end);
    over.sort((a, b) => a.end - a.begin - (b.end - b.begin));
    return { over, text: text.slice(begin, end) };
  });
}

function noteView(note) {
  const panel = make("section.card.panel", { ariaLabel: "Entry" }), spans = [];
  let current;

  // A click takes the shortest mention there, and each further click the next.
  function highlight({ over, text }) {
    const onclick = () => select(over[(over.indexOf(current) + 1) % over.length]);
    const answers = over.map((mark) => mark.answers[0]);
    const { outcome } = answers.find((answer) => !isLeftAlone(answer)) ?? answers[0];
    const kind = `mark.${outcome}${over.length > 1 ? ".overlap" : ""}`;
    const element = make(kind, { onclick, title: counted(over.length, "mention") }, text);
    spans.push({ element, over });
    return element;
  }

  function show(mark) {
    current = mark;
    for (const { element, over } of spans) element.classList.toggle("current", over.includes(mark));
    const overlaps = (other) => other !== mark && other.begin < mark.end && mark.begin < other.end;
    const others = note.marks.filter(overlaps).map((other) =>
      make("button", { onclick: () => select(other) },
        other.text, make("small", {}, shortClass(other.class))));
    fill(panel,
      others.length && make("div.others", {}, make("h3", {}, "Overlaps"), others),
      mark ? entryPanel(mark, () => select(mark)) : aside("No mention is shown."));
  }

  function select(mark) {
    show(mark);
    body.focus();
    body.querySelector(".current")?.scrollIntoView({ block: "nearest" });
  }

  const body = make("div.note.scroll", { tabIndex: 0, role: "document", ariaLabel: "Note" },
    pieces(note).map((piece) => piece.over.length ? highlight(piece) : piece.text));
  rove(body, (step) => select(note.marks[note.marks.indexOf(current) + step] ?? current));
  show(note.marks[0]);
  return { body, panel };
}

function noteFooter({ text, length, marks, mentions }) {
  const outcomes = Object.fromEntries(marks.map((mark) => [mark.answers[0].outcome, true]));
  const cut = text.length < length || marks.length < mentions;
  return [
    cut && aside(`Left out: the last ${counted(length - text.length, "character")} and `,
      `${counted(mentions - marks.length, "mention")} of this note.`),
    make("p.aside.keys", {},
      present(outcomes).map((one) => make(`mark.${one}`, {}, OUTCOMES[one][0])),
      make("mark.kept.overlap", {}, "Overlapping"), key("←"), key("→"), "move"),
  ];
}

function notesSection() {
  if (!data.notes.length) return make("section.card", {}, aside("No note has a sound mention."));
  const label = (note) => note.document + (note.view === "_InitialView" ? "" : `, ${note.view}`);
  const chooser = make("select", { ariaLabel: "Note to show", onchange: open },
    data.notes.map((note) => make("option", {}, label(note))));
  const left = make("section.card.list", {}, chooser), section = make("div.split.even", {}, left);

  function open() {
    const note = data.notes[chooser.selectedIndex], { body, panel } = noteView(note);
    while (chooser.nextSibling) chooser.nextSibling.remove();
    left.append(body, make("div", {}, noteFooter(note)));
    left.nextSibling?.remove();
    section.append(panel);
  }

  open();
  return section;
}
