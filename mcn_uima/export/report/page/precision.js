// The precision of the run, estimated from the judged sample.

const Z = 1.96;
// Figures for fewer would give away each judged mention's outcome, and whose concept was right.
const FEWEST_JUDGED = Math.min(20, sampled.length);

function wilsonInterval(share, size) {
  const centre = share + Z ** 2 / (2 * size),
    radius = Z * Math.sqrt((share * (1 - share)) / size + Z ** 2 / (4 * size ** 2));
  return [centre - radius, centre + radius].map((end) => Math.max(end / (1 + Z ** 2 / size), 0));
}

// The share of right concepts on one `side`, "before" or "after". A mention stands for as many of
// the run's as its outcome has for each judged one. The interval is for Kish's effective size.
function estimatePrecision(mentions, side) {
  const told = mentions.filter(({ verdicts }) => verdicts.length),
    sizes = {};
  for (const { answer } of told) sizes[answer.outcome] = (sizes[answer.outcome] ?? 0) + 1;
  const weighted = told.map(({ answer, verdicts }) => {
    const weight = data.strata[answer.outcome] / sizes[answer.outcome];
    const right = verdicts.flat().filter((id) => answer[side].includes(id)).length;
    return { claims: weight * answer[side].length, right: (weight * right) / verdicts.length };
  });
  const claims = sum(weighted.map((each) => each.claims));
  if (!claims) return null;
  const precision = sum(weighted.map((each) => each.right)) / claims;
  const size = claims ** 2 / sum(weighted.map((each) => each.claims ** 2));
  return { precision, interval: wilsonInterval(precision, size) };
}

// A row for each outcome, and one for the whole run once every outcome has a judged mention.
function precisionRows() {
  const judged = judgedMentions();
  const row = (outcome, mentions, total) => ({
    outcome,
    mentions: total,
    judged: mentions.filter(({ verdicts }) => verdicts.length).length,
    before: estimatePrecision(mentions, "before"),
    after: estimatePrecision(mentions, "after"),
  });
  const groups = outcomesIn(data.strata).map((outcome) => [
    outcome,
    judged.filter(({ answer }) => answer.outcome === outcome),
    data.strata[outcome],
  ]);
  const isComplete = groups.every(([, mentions]) => mentions.length);
  const whole = ["all", judged, sum(Object.values(data.strata))];
  return [...(isComplete ? [whole] : []), ...groups].map((group) => row(...group));
}

function precisionCard() {
  const judged = judgedMentions(),
    untold = judged.filter(({ verdicts }) => !verdicts.length).length;
  const hasFigures = judged.length >= Math.max(FEWEST_JUDGED, 1);
  const figure = (estimate) =>
    estimate
      ? [
          percent(estimate.precision),
          make("small", {}, ` ${estimate.interval.map(percent).join(" to ")}`),
        ]
      : "–";
  return card(
    "section.card.wide.precision",
    "How right is this run?",
    make(
      "p",
      {},
      link("#sample", "Judge a random sample"),
      " to estimate the precision: the share of the mentions' concepts that are right. ",
      judged.length && `Judged so far: ${counted(judged.length, "mention")}. `,
      hasFigures ? "Each figure has its 95% interval. " : `The figures need ${FEWEST_JUDGED} judged. `,
      untold && `Left out, since no one could tell: ${number(untold)}.`,
    ),
    hasFigures &&
      table(
        ["Mentions with a concept", "Judged", "Before the run", "After the run"],
        precisionRows().map(({ outcome, mentions, judged, before, after }) => [
          outcome === "all" ? make("strong", {}, "The whole run") : outcomeName(outcome),
          `${number(judged)} of ${number(mentions)}`,
          figure(before),
          figure(after),
        ]),
      ),
  );
}
