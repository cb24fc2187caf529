// The evidence for an entry: what the run did, and its mentions in their context.

const MENTIONS_AT_ONCE = 20;
const SHOWN_CONTEXT = 100;

const isStillHeld = (answer) => answer.outcome === "cuiless" && answer.after.length > 0;

const outcomeLabel = (answer) =>
  `${OUTCOMES[answer.outcome][0]}${isStillHeld(answer) ? ", still holds" : ":"} ${namesOf(answer.after)}`;

// What the model thought of a concept that the mention kept, though another ranks higher.
function preference({ answer, ranking }) {
  const [[best, , higher]] = ranking,
    [, , lower] = ranking.find(([id]) => id === answer.concept) ?? [];
  const odds = lower === undefined ? "" : ` (${higher.toFixed(2)} against ${lower.toFixed(2)})`;
  return `The model prefers ${nameOf(best)}${odds}, but has too little evidence to replace the producer's concept.`;
}

// A span can be marked once for each class. Its mentions tie if they hold different concepts.
function rivalry({ mark }) {
  const isRival = (other) => other !== mark && other.begin === mark.begin && other.end === mark.end;
  const rivals = (mark?.note.marks ?? [])
    .filter(isRival)
    .filter(({ answer }) => answer.after.length);
  const named = rivals.map(
    ({ entry, answer }) => `${namesOf(answer.after)} (${classLabel(entry.class)})`,
  );
  return named.length ? `The same words are also marked as ${named.join(", ")}.` : null;
}

function outcomeMeaning({ outcome, before, found }) {
  if (found && outcome === "linked") return null;
  const isUnknown = outcome === "kept" && before.some((id) => conceptOf(id).in_model === false);
  return isUnknown
    ? "Left alone: the model lacks a concept of the producer's."
    : OUTCOMES[outcome][1];
}

function explanation(mention) {
  const { answer } = mention,
    isOutranked = answer.reasons.includes("outranked");
  return [
    answer.found && "The producer missed this mention, and mcn-uima found it.",
    isFalseHit(answer) && "Likely a false hit.",
    !isOutranked && !(isFalseHit(answer) && answer.outcome === "cuiless") && outcomeMeaning(answer),
    isOutranked && preference(mention),
    answer.outcome === "ambiguous" && rivalry(mention),
    CONFLICTS[answer.conflict],
    answer.reasons.includes("uncertain") && !isOutranked && "Its probability is low.",
    isTie(answer) && answer.after.length > 1 && "Usually only one of these is right.",
    answer.after.some((id) => !conceptOf(id).name) &&
      "A concept here has no name, so look up its id.",
    isStillHeld(answer) && "The output still holds what the producer said, until you decide.",
  ]
    .filter(Boolean)
    .join(" ");
}

// What the note says of the mention, such as that it is negated. The ordinary values have no tag.
function statusTags({ status, answer }) {
  const { subject, section } = status;
  return [
    answer.found && tag("found", "found"),
    Object.entries(ASSERTIONS).map(([flag, label]) => status[flag] && tag(label, "warning")),
    subject && subject !== "patient" && tag(`about: ${subject.replaceAll("_", " ")}`, "warning"),
    section && tag(`section: ${section}`),
  ];
}

// Tables of earlier releases have only the producer's assertions, and do not say so.
function assessment({ negated, assessed_by }) {
  if (negated === null) return "Negation was not assessed.";
  return `${negated ? "Negated" : "Not negated"}, as assessed by ${ASSESSORS[assessed_by] ?? ASSESSORS.producer}.`;
}

function answerBox(mention) {
  const { answer } = mention;
  const side = (title, ids) =>
    make(
      "div",
      {},
      make("h3", {}, title),
      ids.length ? ids.map((id) => conceptLabel(id)) : "No concept",
    );
  return make(
    "div.answer",
    {},
    isUnchanged(answer) && !answer.found
      ? side("The producer said, and the output holds", answer.after)
      : [
          !answer.found && side("The producer said", answer.before),
          side("The output holds", answer.after),
        ],
    aside(
      make(`span.dot.${answer.outcome}`),
      make("strong", {}, `${OUTCOMES[answer.outcome][0]}. `),
      `${explanation(mention)} ${assessment(mention.status)}`,
    ),
  );
}

function quotation(mention, length = SHOWN_CONTEXT) {
  const { before, text, after, isHeadCut, isTailCut } = contextOf(mention, length);
  return [isHeadCut && "… ", before, make("mark", {}, text), after, isTailCut && " …"];
}

function exampleItem(mention, isSelected, select) {
  const { entry, answer, mark } = mention,
    ids = distinct(opinionsOnMention(mention).map(({ id }) => id));
  const address = mark && addressOf("notes", { note: mark.note.number, mention: mark.number });
  return make(
    "blockquote",
    { role: "option", ariaSelected: isSelected, onclick: select },
    quotation(mention),
    make(
      "cite",
      {},
      address ? link(address, mention.document) : mention.document,
      statusTags(mention),
      entry.answers.length > 1 && tag(outcomeLabel(answer)),
      ids.length &&
        tag(`This one: ${ids.map(nameOf).join(" or ")}`, ids[1] ? "warning" : "decided"),
    ),
  );
}

// `select` is called with a mention that is clicked.
function exampleList(mentions, selected, select) {
  const index = mentions.indexOf(selected),
    start = index - (index % MENTIONS_AT_ONCE);
  const shown = mentions.slice(start, start + MENTIONS_AT_ONCE),
    next = mentions[start + shown.length];
  const unseen = selected.entry.mentions - mentions.length;
  return [
    start &&
      make("button.small", { onclick: () => select(mentions[start - 1]) }, "Earlier mentions"),
    make(
      "div",
      { role: "listbox", ariaLabel: "Mentions" },
      shown.map((mention) => exampleItem(mention, mention === selected, () => select(mention))),
    ),
    next && make("button.small", { onclick: () => select(next) }, "More mentions"),
    !next &&
      unseen > 0 &&
      aside(
        `Not shown: ${counted(unseen, "mention")} in notes that are not on this page. Only a decision for the whole text can reach them.`,
      ),
  ];
}
