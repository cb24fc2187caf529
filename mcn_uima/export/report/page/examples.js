// The evidence for an entry: what the run did, and its mentions in their context.

const MENTIONS_AT_ONCE = 20;
const SHOWN_CONTEXT = 100;

const isUnchanged = (answer) => String(answer.before) === String(answer.after);
const isFalseHit = (answer) => answer.reasons.includes("false_hit");
const isStillHeld = (answer) => answer.outcome === "cuiless" && answer.after.length > 0;

const outcomeLabel = (answer) =>
  `${OUTCOMES[answer.outcome][0]}${isStillHeld(answer) ? ", still holds" : ":"} ${namesOf(answer.after)}`;

function explanation(answer) {
  return [
    isFalseHit(answer) && "Likely a false hit.",
    !(isFalseHit(answer) && answer.outcome === "cuiless") && OUTCOMES[answer.outcome][1],
    CONFLICTS[answer.conflict],
    answer.reasons.includes("uncertain") && "Its probability is low.",
    answer.reasons.includes("tie") &&
      answer.after.length > 1 &&
      "Usually only one of these is right.",
    answer.after.some((id) => !conceptOf(id).name) &&
      "A concept here has no name. Look up its id, or skip this text.",
    isStillHeld(answer) && "The output still holds what the producer said, until you decide.",
  ]
    .filter(Boolean)
    .join(" ");
}

function answerBox(answer) {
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
    isUnchanged(answer)
      ? side("The producer said, and the output holds", answer.after)
      : [side("The producer said", answer.before), side("The output holds", answer.after)],
    aside(
      make(`span.dot.${answer.outcome}`),
      make("strong", {}, `${OUTCOMES[answer.outcome][0]}. `),
      explanation(answer),
    ),
  );
}

function quotation(mention) {
  const { before, text, after, isHeadCut, isTailCut } = contextOf(mention, SHOWN_CONTEXT);
  return [isHeadCut && "… ", before, make("mark", {}, text), after, isTailCut && " …"];
}

function exampleItem(mention, isSelected, select) {
  const { entry, answer, mark, occurrence } = mention;
  const decision = decisionForOccurrence(occurrence, entry);
  const address = mark && addressOf("notes", { note: mark.note.number, mention: mark.number });
  return make(
    "blockquote",
    { role: "option", ariaSelected: isSelected, onclick: select },
    quotation(mention),
    make(
      "cite",
      {},
      address ? link(address, mention.document) : mention.document,
      entry.answers.length > 1 && tag(outcomeLabel(answer)),
      decision && tag(`This one: ${nameOf(decision.id)}`, "decided"),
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
        `Not shown: ${counted(unseen, "mention")} in copies of these notes, or in notes that are not on this page.`,
      ),
  ];
}
