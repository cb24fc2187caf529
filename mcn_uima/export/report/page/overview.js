// The overview: the run in figures, and what to know before trusting them.

const ENOUGH_DEV_MENTIONS = 200;

const outcomesIn = (counts) => Object.keys(OUTCOMES).filter((outcome) => counts[outcome]);

const outcomeName = (outcome) => [make(`span.dot.${outcome}`), OUTCOMES[outcome][0]];

function warnings({ model, outcomes, without_rows }) {
  const calibration = {
    none: "The model is not calibrated, so its probabilities are not chances of being right.",
    names:
      "The model is not calibrated on labelled notes, only on its vocabulary's names. Its probabilities are a rough guide.",
  };
  const hasOtherModel = model.is_given && !model.calibration;
  return [
    without_rows?.failed &&
      `The run failed on ${counted(without_rows.failed, "document")}, listed below. The output has none of their mentions.`,
    !without_rows &&
      "This page was made without --summary, so it does not count documents that failed or have no mention.",
    model.is_starter &&
      "This run used the starter model, which is only for trying mcn-uima out. It knows only some findings and disorders, so many mentions are CUI-less or left alone.",
    calibration[model.calibration],
    model.dev_mentions &&
      model.dev_mentions < ENOUGH_DEV_MENTIONS &&
      `The model was tuned on only ${counted(model.dev_mentions, "labelled mention")}, so its probabilities and its threshold for CUI-less are rough.`,
    model.is_threshold_fitted === false &&
      "Its threshold for CUI-less was not fitted on labelled notes.",
    !model.is_given &&
      "The page cannot tell whether the model is calibrated, so do not take its probabilities as chances of being right.",
    hasOtherModel &&
      "The page takes names and ids from another model than the run's, and cannot tell whether the run's is calibrated.",
    data.search_scope !== "all" && SEARCH_SCOPES[data.search_scope],
    outcomes.overridden &&
      !opinions.size &&
      `Earlier decisions gave the answer for ${counted(outcomes.overridden, "mention")}. Load their file, so that your download holds them too.`,
  ].filter(Boolean);
}

function heading({ documents, without_rows }) {
  const mentions = counted(totalMentions, "mention");
  if (!without_rows) return `${mentions} in ${counted(documents, "document")} with mentions`;
  const { without_mentions, failed } = without_rows;
  const parts = [
    without_mentions && `${number(without_mentions)} without mentions`,
    failed && `${number(failed)} failed`,
  ].filter(Boolean);
  const all = counted(documents + without_mentions + failed, "document");
  return `${mentions} in ${all}${parts.length ? ` (${parts.join(", ")})` : ""}`;
}

function introductionCard(overview) {
  const lines = warnings(overview);
  return card(
    "section.card.wide",
    heading(overview),
    make(
      "p",
      {},
      "Another program, the ",
      make("dfn", {}, "producer"),
      " (such as cTAKES), marked mentions and may have given them concepts. ",
      "The ",
      make("dfn", {}, "model"),
      ` (${overview.model.ids.join(", ")}) then checked them. `,
      overview.found &&
        `The run also found ${counted(overview.found, "mention")} that the producer missed. `,
      "Here you decide the doubtful ones, and download your decisions for the next run. ",
      link("#help", "Help"),
      " explains the words and keys.",
    ),
    lines.length &&
      make(
        "ul.warnings",
        {},
        lines.map((line) => make("li", {}, line)),
      ),
  );
}

function listsCard({ lists }) {
  const names = Object.keys(LISTS).filter((name) => name !== "all" && lists[name].texts);
  return card(
    "section.card.wide",
    "To review",
    aside(
      names.length
        ? "A text is all the mentions with the same wording and class. A text can be in several lists."
        : "No mention raises a doubt.",
    ),
    make(
      "div.tiles",
      {},
      names.map((name) =>
        link(
          addressOf("queue", { list: name }),
          make("h3", {}, name === "queue" ? "The whole queue" : LISTS[name][0]),
          make("strong", {}, counted(lists[name].texts, "text")),
          aside(`with ${counted(lists[name].mentions, "mention")}`),
        ),
      ),
    ),
  );
}

function stack(counts) {
  const whole = sum(Object.values(counts));
  return make(
    "div.stack",
    {},
    outcomesIn(counts).map((outcome) =>
      bar(outcome, counts[outcome] / whole, `${OUTCOMES[outcome][0]}: ${number(counts[outcome])}`),
    ),
  );
}

// The figures of `mcn-uima compare`, between the producer's documents and the run's.
function changesCard({ changes, changed_mentions, found }) {
  return card(
    "section.card.wide.changes",
    "What changed",
    make(
      "p",
      {},
      `The run changed the concepts of ${number(changed_mentions)} of ${counted(totalMentions, "mention")} `,
      `(${percent(changed_mentions / totalMentions)})`,
      found ? `, counting the ${number(found)} that it found.` : ".",
    ),
    table(
      ["", ...Object.keys(changes).map((name) => name[0].toUpperCase() + name.slice(1))],
      [["Concepts", ...Object.values(changes).map((count) => number(count))]],
    ),
  );
}

function outcomesCard({ outcomes }) {
  return card(
    "section.card.wide.outcomes",
    "What the run did",
    stack(outcomes),
    table(
      ["Outcome", "Meaning", "Mentions", "Share"],
      outcomesIn(outcomes).map((outcome) => [
        outcomeName(outcome),
        OUTCOMES[outcome][1],
        number(outcomes[outcome]),
        percent(outcomes[outcome] / totalMentions),
      ]),
    ),
  );
}

function classesCard({ classes }) {
  const figures = (counts) =>
    outcomesIn(counts).map((outcome) =>
      make("span.part", {}, outcomeName(outcome), ` ${number(counts[outcome])}`),
    );
  return card(
    "section.card.wide.outcomes",
    "Mentions by class",
    table(
      ["Class", "Outcomes", "Mentions"],
      classes.map(([name, counts]) => [
        classLabel(name),
        [stack(counts), figures(counts)],
        number(sum(Object.values(counts))),
      ]),
    ),
  );
}

function histogram(title, kind, bins) {
  const highest = Math.max(...bins, 1),
    edge = (index) => (index / bins.length).toFixed(2);
  const labels = bins.map((n, i) => `${edge(i)} to ${edge(i + 1)}: ${number(n)}`);
  return (
    sum(bins) && [
      make(
        "h3",
        {},
        `${title}: ${counted(sum(bins), "mention")}, with ${number(highest)} in the highest bar`,
      ),
      make(
        "div.histogram",
        { role: "img", ariaLabel: labels.join("; ") },
        bins.map((n, i) => (n ? bar(kind, n / highest, labels[i], "height") : make("span"))),
      ),
      make(
        "div.axis",
        {},
        ["0", "0.25", "0.5", "0.75", "1"].map((tick) => make("span", {}, tick)),
      ),
    ]
  );
}

function probabilitiesCard({ probabilities }) {
  return card(
    "section.card",
    "Probability of the model's answer",
    histogram("With a concept", "linked", probabilities.concept),
    histogram("CUI-less or rejected", "cuiless", probabilities.cuiless),
    aside(`A concept with less than ${data.uncertain} is listed as uncertain.`),
  );
}

function conceptsCard({ concepts: commonest, distinct_concepts }) {
  return card(
    "section.card",
    "The model's most frequent answers",
    table(
      [`Of ${counted(distinct_concepts, "concept")}`, "", "Mentions"],
      commonest.map(({ id, name, mentions }) => [
        conceptLabel(id, name),
        make("div.meter", {}, bar("linked", mentions / commonest[0].mentions)),
        number(mentions),
      ]),
    ),
  );
}

function failuresCard({ without_rows }) {
  const { failed, failures } = without_rows ?? {};
  return (
    failed &&
    card(
      "section.card.wide",
      `Failed: ${counted(failed, "document")}`,
      failures.map(([name, cause]) => make("p", {}, make("strong", {}, name), `: ${cause}`)),
      failed > failures.length && aside("The run's summary lists the others."),
    )
  );
}

function leftOutCard() {
  return (
    data.left_out.length &&
    card(
      "section.card.wide",
      "Left out of this page",
      data.left_out.map((line) => make("p", {}, line)),
    )
  );
}

sections.set("overview", {
  title: "Overview",
  element: make("div.cards", { tabIndex: -1 }),
  draw() {
    const cards = [
      introductionCard,
      listsCard,
      precisionCard,
      changesCard,
      failuresCard,
      leftOutCard,
      outcomesCard,
      classesCard,
      probabilitiesCard,
      conceptsCard,
    ];
    fill(
      this.element,
      cards.map((makeCard) => makeCard(data.overview)),
    );
  },
});
