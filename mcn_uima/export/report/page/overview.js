// The run in figures.

const card = (tag, title, ...children) => make(tag, {}, make("h2", {}, title), children);
const present = (counts) => Object.keys(OUTCOMES).filter((outcome) => counts[outcome]);

function table(headings, rows) {
  const row = (tag, cells) => make("tr", {}, cells.map((content) => make(tag, {}, content)));
  return make("table", {}, row("th", headings), rows.map((cells) => row("td", cells)));
}

function stack(counts) {
  const whole = sum(Object.values(counts));
  return make("div.stack", {}, present(counts).map((outcome) =>
    bar(outcome, counts[outcome] / whole, `${OUTCOMES[outcome][0]}: ${number(counts[outcome])}`)));
}

function outcomesCard({ outcomes }) {
  const whole = sum(Object.values(outcomes));
  return card("section.card.wide", "Outcomes", stack(outcomes),
    make("div.tiles", {}, present(outcomes).map((outcome) => make("div", {},
      make("h3", {}, make(`span.dot.${outcome}`), OUTCOMES[outcome][0]),
      make("strong", {}, number(outcomes[outcome])),
      aside(`${percent(outcomes[outcome] / whole)}, ${OUTCOMES[outcome][1]}`),
    ))));
}

function classesCard({ classes, outcomes }) {
  const shown = present(outcomes);
  return card("section.card.wide", "By class", table(
    ["Class", "Shares", "Mentions", ...shown.map((outcome) => OUTCOMES[outcome][0])],
    classes.map(([name, counts]) => [
      shortClass(name), stack(counts), number(sum(Object.values(counts))),
      ...shown.map((outcome) => number(counts[outcome] ?? 0)),
    ])));
}

function histogram(title, kind, bins) {
  const highest = Math.max(...bins, 1), edge = (index) => (index / bins.length).toFixed(2);
  const labels = bins.map((n, i) => `${edge(i)} to ${edge(i + 1)}: ${number(n)}`);
  return sum(bins) && [
    make("h3", {}, `${title}: ${number(sum(bins))}, with ${number(highest)} in the highest bar`),
    make("div.histogram", { role: "img", ariaLabel: labels.join("; ") },
      bins.map((n, i) => n ? bar(kind, n / highest, labels[i], "height") : make("span"))),
    make("div.axis", {}, ["0", "0.25", "0.5", "0.75", "1"].map((tick) => make("span", {}, tick))),
  ];
}

function probabilitiesCard({ probabilities }) {
  return card("section.card", "Probability of the answer",
    histogram("With a concept", "linked", probabilities.concept),
    histogram("CUI-less", "cuiless", probabilities.cuiless),
    aside("Only a calibrated model's probabilities are chances of being right."));
}

function conceptsCard({ concepts, distinct_concepts }) {
  return card("section.card", "Most frequent concepts", table(
    [`Of ${counted(distinct_concepts, "concept")}`, "", "Mentions"],
    concepts.map((concept) => [
      conceptLabel(concept),
      make("div.meter", {}, bar("linked", concept.mentions / concepts[0].mentions)),
      number(concept.mentions),
    ])));
}

function overviewSection() {
  const lines = data.left_out.length ? data.left_out : ["No text of a list, and no note."];
  return make("div.overview", {},
    [outcomesCard, classesCard, probabilitiesCard, conceptsCard].map((one) => one(data.overview)),
    card("section.card.wide", "Left out of this page", lines.map((line) => make("p", {}, line))));
}
