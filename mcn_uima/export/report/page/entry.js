// The panel of one entry: what the run made of it, its context, and the reviewer's choices.

const COLUMNS = ["Candidates", "Score", "Probability"];

function change(answer) {
  const held = heldBy(answer);
  const more = (count) => count && make("span", {}, `and ${number(count)} more`);
  const kept = !answer.concept && answer.unchanged && held.length;
  const side = (title, ...concepts) => make("div", {}, make("h3", {}, title), concepts);
  return make("div.change", {},
    side("Producer",
      answer.before.length ? answer.before.map(conceptLabel) : "No concept",
      more(answer.more_before)),
    make("span.arrow", { ariaHidden: "true" }, "→"),
    side(
      [make(`span.dot.${answer.outcome}`), OUTCOMES[answer.outcome][0],
        kept && make("span.tag", {}, "left as it was")],
      held.length ? held.map(conceptLabel) : "No concept",
      more(answer.more_after),
    ),
  );
}

function snippet([name, before, mention, after]) {
  return make("blockquote", {}, before, make("mark", {}, mention), after, make("cite", {}, name));
}

// Each concept once: the run's answers, the runners-up, and then those that it holds or held.
function candidatesOf({ answers }) {
  const before = answers.flatMap((answer) => answer.before);
  const all = [
    ...answers.map(({ concept, similarity, probability }) =>
      concept && { ...concept, similarity, probability }),
    ...answers.flatMap((answer) => answer.runners_up),
    ...answers.flatMap((answer) => answer.concept ? [] : answer.after),
    ...before,
  ].filter(Boolean);
  return all
    .filter(({ id }, index) => all.findIndex((other) => other.id === id) === index)
    .map((one) => ({ ...one, producers: before.some(({ id }) => id === one.id) }));
}

function candidateButton(concept, index, chosen, choose) {
  const scored = concept.probability !== undefined;
  const shortcut = index < 9 ? String(index + 1) : "";
  return make("button.candidate",
    {
      ariaPressed: concept.id === chosen?.id,
      ariaKeyShortcuts: shortcut,
      disabled: concept.valid === false,
      onclick: () => choose(concept),
    },
    shortcut ? key(shortcut) : make("span"),
    make("span", {},
      conceptLabel(concept),
      concept.producers && make("span.tag", {}, "producer's"),
      concept.valid === false && make("span.tag", {}, "not one concept of the model"),
    ),
    make("span.figure", {}, scored && concept.similarity.toFixed(2)),
    scored && make("span.meter", {}, bar("linked", concept.probability)),
    scored && make("span.figure", {}, concept.probability.toFixed(2)),
  );
}

function idForm(offered, choose) {
  const input = make("input", {
    ariaLabel: "Another id", ariaKeyShortcuts: "i", placeholder: "Another id, then Enter",
    required: true, autocomplete: "off", spellcheck: false,
    oninput: () => input.setCustomValidity(""),
  });
  const onsubmit = (event) => {
    event.preventDefault();
    try {
      choose(typedConcept(input.value, offered));
    } catch (error) {
      input.setCustomValidity(error.message);
      input.reportValidity();
    }
  };
  return make("form", { onsubmit }, input);
}

// `done` is called after each decision, with its concept, or with null for an undo.
function entryPanel(entry, done) {
  const chosen = decisionOn(entry), result = resultOf(entry.answers[0]);
  const candidates = candidatesOf(entry);
  const choose = (concept) => {
    decide(entry, concept);
    done(concept);
  };
  const action = (tag, label, shortcut, concept, enabled) =>
    make(tag, { ariaKeyShortcuts: shortcut, disabled: !enabled, onclick: () => choose(concept) },
      label, key(shortcut.toUpperCase()));
  const others = entry.mentions - sum(entry.answers.map((answer) => answer.mentions));
  const reach = `A decision applies to ${counted(entry.in_run, "mention")} of this run`;
  return [
    make("h2", {}, entry.text),
    aside([shortClass(entry.class), reach].filter(Boolean).join(" · ")),
    entry.answers.map((answer) => [
      entry.answers.length > 1 && make("h3", {}, counted(answer.mentions, "mention")),
      change(answer),
      answer.snippets.map(snippet),
    ]),
    others && aside(`Left out: ${counted(others, "mention")} with other answers.`),
    candidates.length &&
      make("h3.columns", {}, COLUMNS.map((title) => make("span", {}, title))),
    candidates.map((concept, index) => candidateButton(concept, index, chosen, choose)),
    make("div.actions", {},
      chosen && make("p.decision", {}, "Decided: ", conceptLabel(chosen),
        !chosen.valid && make("span.tag", {}, "unchecked: annotate will look this id up")),
      action("button.primary", "Accept", "a", result, result && result.valid !== false),
      action("button", "CUI-less", "c", CUILESS, true),
      idForm([CUILESS, ...candidates], choose),
      action("button", "Undo", "u", null, chosen),
    ),
  ];
}
