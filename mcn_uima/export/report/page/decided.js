// The list of decisions: the disagreements, and then the others, the newest first.

const DECISIONS_AT_ONCE = 200;

const entriesByCase = new Map();
for (const entry of entries) {
  for (const key of new Set(entry.cases))
    entriesByCase.set(key, [...(entriesByCase.get(key) ?? []), entry]);
}

function scopeCell(decision, matching) {
  if (decision.occurrence) return ["One mention", make("small", {}, decision.document)];
  const nested = sum(matching.map(nestedIn)),
    mentions = sum(matching.map((entry) => entry.mentions)) - nested;
  return [
    "Every mention",
    make("small", {}, matching.length ? `${number(mentions)} in this run` : "none on this page"),
    nested && make("small", {}, `but not ${number(nested)} nested`),
  ];
}

function markedContext({ context, begin, end }) {
  const characters = [...context],
    part = (from, to) => characters.slice(from, to).join("");
  return Number(end) ? [part(0, begin), make("mark", {}, part(begin, end)), part(end)] : context;
}

// One side of a disagreement has a button that settles it.
function answerCell(rows) {
  const settle = ({ id, unchecked, "concept name": name }) =>
    redecide(
      { ...rows[0], id, unchecked, "concept name": name },
      `“${rows[0].mention}” → ${nameOf(id)}`,
    );
  return rows.map((row) =>
    make(
      "p",
      {},
      isDisputed(rows) && make("button.small.once", { onclick: () => settle(row) }, "Use this"),
      opinionLabel(row, rows),
    ),
  );
}

function decisionRow([, rows]) {
  const [decision] = rows,
    matching = entriesByCase.get(caseOfText(decision)) ?? [],
    [entry] = matching;
  const mention =
    entry &&
    decision.occurrence &&
    mentionsOf(entry).findIndex(({ occurrences }) => occurrences.includes(decision.occurrence));
  const address =
    entry && addressOf("queue", { list: "all", entry: entry.number, mention: mention || 0 });
  return [
    [
      address ? link(address, decision.mention) : decision.mention,
      make("small", {}, classLabel(decision.class) || "any class"),
      decision.context && aside(markedContext(decision)),
    ],
    answerCell(rows),
    scopeCell(decision, matching),
    [!rows.every((row) => isSaved(row)) && tag("not saved", "warning"), removeButton(rows)],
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

  count = () => number(countDecisions());

  draw() {
    const words = this.filter.value.toLowerCase().split(/\s+/);
    const cases = [...opinions].reverse().filter(([, rows]) => {
      const cells = rows.flatMap((row) => [...Object.values(row), nameOf(row.id)]);
      const text = cells.join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
    const disputed = cases.filter(([, rows]) => isDisputed(rows)),
      settled = cases.filter(([, rows]) => !isDisputed(rows));
    const listOf = (some) =>
      table(["Text", "Answer", "Applies to", ""], some.slice(0, this.limit).map(decisionRow));
    const showMore = () => {
      this.limit += DECISIONS_AT_ONCE;
      this.draw();
    };
    const whyEmpty = opinions.size
      ? "No decision matches the filter."
      : ["No decision yet. Start with the ", link("#queue", "queue"), ", or load an earlier file."];
    fill(
      this.rows,
      disputed.length && [
        make("h2", {}, `${counted(disputed.length, "disagreement")} to settle`),
        aside(`Until you do, a download keeps every side, ${UNSETTLED}`),
        listOf(disputed),
      ],
      settled.length && [disputed.length && make("h2", {}, "Decided"), listOf(settled)],
      !cases.length && aside(whyEmpty),
      Math.max(disputed.length, settled.length) > this.limit &&
        make("button.small", { onclick: showMore }, "More decisions"),
    );
  }

  async forget() {
    const losses = [
      countUnsaved() && `${counted(countUnsaved(), "change")} not in a saved file`,
      judgements.size && `${counted(judgements.size, "judgement")} of the sample`,
    ].filter(Boolean);
    if (losses.length && !confirm(`This loses ${losses.join(" and ")}. Go on?`)) return;
    resetDecisions();
    judgements.clear();
    reviewer = "";
    announceChange(true);
    await forgetStoredWork();
    redraw();
    showNotice("This browser no longer keeps any decision of this page.");
  }
}

sections.set("decisions", new Decided());
