// The list of decisions, the newest first.

const DECISIONS_AT_ONCE = 200;

const entriesByCase = new Map();
for (const entry of entries) {
  for (const key of new Set(entry.cases))
    entriesByCase.set(key, [...(entriesByCase.get(key) ?? []), entry]);
}

function scopeCell(decision, matching) {
  if (decision.occurrence) return ["One mention", make("small", {}, decision.document)];
  const mentions = sum(matching.map((entry) => entry.mentions));
  return [
    "Every mention",
    make("small", {}, mentions ? `${number(mentions)} in this run` : "none on this page"),
  ];
}

function markedContext({ context, begin, end }) {
  const characters = [...context],
    part = (from, to) => characters.slice(from, to).join("");
  return Number(end) ? [part(0, begin), make("mark", {}, part(begin, end)), part(end)] : context;
}

function decisionRow([key, decision]) {
  const matching = entriesByCase.get(caseOfText(decision)) ?? [],
    [entry] = matching;
  const mention =
    entry &&
    decision.occurrence &&
    mentionsOf(entry).findIndex(({ occurrence }) => occurrence === decision.occurrence);
  const address =
    entry && addressOf("queue", { list: "all", entry: entry.number, mention: mention || 0 });
  return [
    [
      address ? link(address, decision.mention) : decision.mention,
      make("small", {}, classLabel(decision.class) || "any class"),
      decision.context && aside(markedContext(decision)),
    ],
    [
      conceptLabel(decision.id, decision["concept name"]),
      decision.unchecked && tag("unchecked id", "warning"),
    ],
    scopeCell(decision, matching),
    !isSaved(key, decision) && tag("not saved", "warning"),
    make("button.small.once", { onclick: () => removeDecision(decision) }, "Remove"),
  ];
}

class Decided {
  title = "Decisions";
  limit = DECISIONS_AT_ONCE;

  constructor() {
    this.filter = searchBox("Filter the decisions", { oninput: redraw });
    this.rows = make("div");
    const forget = make(
      "button.small",
      { onclick: () => this.forget() },
      "Clear this browser's copy",
    );
    this.element = make(
      "div.cards",
      { tabIndex: -1 },
      make(
        "section.card.wide.decisions",
        {},
        make("div.filters", {}, this.filter, forget),
        this.rows,
      ),
    );
  }

  count = () => number(decisions.size);

  draw() {
    const words = this.filter.value.toLowerCase().split(/\s+/);
    const rows = [...decisions].reverse().filter(([, decision]) => {
      const text = `${Object.values(decision).join(" ")} ${nameOf(decision.id)}`.toLowerCase();
      return words.every((word) => text.includes(word));
    });
    const showMore = () => {
      this.limit += DECISIONS_AT_ONCE;
      this.draw();
    };
    const whyEmpty = decisions.size
      ? "No decision matches the filter."
      : ["No decision yet. Start with the ", link("#queue", "queue"), ", or load an earlier file."];
    fill(
      this.rows,
      rows.length
        ? table(
            ["Text", "Answer", "Applies to", "", ""],
            rows.slice(0, this.limit).map(decisionRow),
          )
        : aside(whyEmpty),
      rows.length > this.limit && make("button.small", { onclick: showMore }, "More decisions"),
    );
  }

  async forget() {
    const unsaved = countUnsaved();
    if (unsaved && !confirm(`This loses ${counted(unsaved, "change")} not in a saved file. Go on?`))
      return;
    undoSteps.length = 0;
    resetDecisions();
    announceChange(true);
    await forgetStoredDecisions();
    redraw();
    showNotice("This browser no longer keeps any decision of this page.");
  }
}

sections.set("decisions", new Decided());
