// The panel on which one entry is decided: choose an answer, then accept it.

const SENSES_ADVICE =
  "It may have several senses. Decide mentions one by one: “for all” beats context and training.";

class Panel {
  // In a note, `mark` is the only mention. Elsewhere, `mention` is the one to select at first.
  // `onDecided` is told whether the decision was for one mention.
  constructor(entry, { mark, mention, onDecided, onMention }) {
    Object.assign(this, { entry, onDecided, onMention, isInNote: Boolean(mark) });
    this.mentions = mark ? [mentionAt(mark)] : mentionsOf(entry);
    this.mention = mention ?? this.mentions[0];
    this.search = searchBox(SEARCH_LABEL, {
      oninput: () => this.onSearch(),
    });
    this.parts = Object.fromEntries(
      ["heading", "evidence", "choices", "special", "actions"].map((name) => [
        name,
        make(`div.${name}`),
      ]),
    );
    const { heading, evidence, choices, special, actions } = this.parts;
    const columns = make(
      "div.finder",
      {},
      this.search,
      make("h3", { title: GLOSSARY.Score }, "Score"),
      make("h3", { title: GLOSSARY.Probability }, "Probability"),
    );
    this.element = make(
      "section.card.panel",
      { ariaLabel: "Entry" },
      heading,
      evidence,
      make("div.chooser", { role: "radiogroup", ariaLabel: "Answer" }, columns, choices, special),
      actions,
    );
    [this.element, choices].forEach(cueScrolling);
    this.drawEvidence();
    this.onSearch();
  }

  get query() {
    return this.search.value.trim();
  }

  // The rows that apply to the selected mention: its own, or else its text's.
  get opinions() {
    const own = opinionsOnMention(this.mention);
    return own.length ? own : opinionsOnText(this.entry);
  }

  // A decision for the text would leave the mention's own as it is, so Enter then changes that.
  get isEnterForOne() {
    return opinionsOnMention(this.mention).length > 0;
  }

  // Typing drops the earlier choice, so that Accept can never record it in place of what was typed.
  onSearch() {
    this.choices = choicesFor(
      this.mention,
      this.query,
      this.opinions.map(({ id }) => id),
    );
    this.picked = undefined;
    this.drawChoices();
  }

  // The reviewer's pick, or else a typed id. The queue starts with the decision or the run's answer,
  // but a note with nothing, since its reader may only be looking.
  get chosen() {
    if (this.picked !== undefined) return this.picked;
    if (this.query) return this.choices.find((choice) => choice.isTyped)?.id;
    if (this.isInNote) return undefined;
    return this.opinions.length ? agreed(this.opinions)?.id : initialChoice(this.entry);
  }

  choose(id) {
    this.picked = id;
    clearError();
    this.drawChoices();
  }

  drawChoices() {
    const id = this.chosen;
    const { choices, special } = this.parts;
    const item = (choice) =>
      choiceItem(choice, this.choices, choice.id === id, () => {
        this.choose(choice.id);
        focusSection();
      });
    fill(
      choices,
      this.query &&
        (!this.choices.length || data.search_scope !== "all") &&
        aside(
          !this.choices.length && "No concept has this name or id. ",
          SEARCH_SCOPES[data.search_scope],
        ),
      this.choices.map(item),
    );
    fill(special, specialChoices().map(item));
    choices.querySelector(":checked")?.parentElement.scrollIntoView({ block: "nearest" });
    this.drawActions();
  }

  // A key without a choice drops the earlier one, so that Enter cannot record that in its place.
  chooseByShortcut(key) {
    const choice = [...this.choices, ...specialChoices()].find(({ shortcut }) => shortcut === key);
    this.choose(choice?.id ?? null);
  }

  stepChoice(direction) {
    const index = this.choices.findIndex(({ id }) => id === this.chosen);
    this.choose(this.choices[index + direction]?.id ?? this.chosen);
  }

  startSearch(text) {
    this.search.value = text;
    this.search.focus();
    this.onSearch();
  }

  endSearch() {
    this.startSearch("");
    focusSection();
  }

  // A choice that the reviewer made stays, since picking the mention is often the second step.
  selectMention(mention) {
    const { picked } = this;
    this.mention = mention ?? this.mention;
    this.drawEvidence();
    this.onSearch();
    if ([...this.choices, ...specialChoices()].some(({ id }) => id === picked)) this.choose(picked);
    this.showMention();
    this.onMention();
  }

  stepMention(direction) {
    this.selectMention(this.mentions[this.mentions.indexOf(this.mention) + direction]);
  }

  showMention() {
    this.element
      .querySelector("blockquote[aria-selected=true]")
      ?.scrollIntoView({ block: "nearest" });
  }

  drawEvidence() {
    const { entry, mention } = this;
    fill(
      this.parts.heading,
      make("h2", {}, entry.text),
      aside(
        [classLabel(entry.class), counted(entry.mentions, "mention")].filter(Boolean).join(" · "),
      ),
      this.isInNote && make("p", {}, statusTags(mention)),
      this.decisionLine(`every mention${nestedIn(entry) ? " not nested" : ""}`, opinionsOnText(entry)),
      this.decisionLine("this mention", opinionsOnMention(mention)),
    );
    const select = (other) => {
      this.selectMention(other);
      focusSection();
    };
    fill(
      this.parts.evidence,
      answerBox(mention),
      !this.isInNote &&
        cueScrolling(make("div.examples", {}, exampleList(this.mentions, mention, select))),
    );
  }

  decisionLine(scope, rows) {
    if (!rows.length) return null;
    return make(
      isDisputed(rows) ? "p.decision.disputed" : "p.decision",
      {},
      `${isDisputed(rows) ? "Disagreement on" : "Decided for"} ${scope}: `,
      rows.map((row, index) => [index && " ", opinionLabel(row, rows)]),
      removeButton(rows),
    );
  }

  // Whether the text's meaning may depend on its context, which a decision for all would ignore.
  get mayHaveSenses() {
    const { entry } = this,
      held = entry.answers.map(({ after }) => String(after)).filter(Boolean);
    const decided = singlyDecided(entry).map((mention) => decisionForMention(mention).id);
    return (
      /^(?:\p{L}{1,2}|\p{Lu}{2,5}s?)$/u.test(entry.text) ||
      distinct(held).length > 1 ||
      distinct(decided).length > 1 ||
      entry.answers.some(({ conflict }) => conflict === "other_sense")
    );
  }

  drawActions() {
    const { entry, chosen, isEnterForOne, mayHaveSenses } = this;
    const reach = reachOfText(entry),
      total = number(entry.mentions);
    const whole = entry.mentions > 1 ? `all ${total}` : "this text";
    const all = `Accept for ${reach < entry.mentions ? `${number(reach)} of ${total}` : whole}`;
    const button = (label, isForOne, key) =>
      make(
        isForOne === (isEnterForOne || mayHaveSenses) ? "button.primary.once" : "button.once",
        { onclick: () => this.accept(isForOne) },
        label,
        key && keyHint(key),
      );
    fill(
      this.parts.actions,
      mayHaveSenses && make("p.senses", {}, SENSES_ADVICE),
      make("p.effect", {}, chosen ? this.effect() : this.whyNothingIsChosen()),
      button(all, false, !isEnterForOne && "Enter"),
      button("Only this mention", true, isEnterForOne ? "Enter" : "⇧ Enter"),
    ).classList.toggle("waiting", !chosen);
  }

  effect() {
    const { entry, chosen } = this;
    if (this.isEnterForOne)
      return [make("strong", {}, nameOf(chosen)), " replaces this mention's own decision."];
    const exempt = exemptIn(entry);
    const skipped = [
      exempt.length && `${number(exempt.length)} decided one by one`,
      nestedIn(entry) && `${number(nestedIn(entry))} nested in a longer mention`,
    ].filter(Boolean);
    const changing =
      sum(entry.answers.map((each) => (textChangesOutput(chosen, each) ? each.mentions : 0))) -
      exempt.filter(({ answer }) => textChangesOutput(chosen, answer)).length;
    const isProducersOnly = !SPECIAL_ANSWERS.has(chosen) && conceptOf(chosen).in_model === false;
    return [
      make("strong", {}, nameOf(chosen)),
      changing || skipped.length
        ? ` changes ${number(changing)} of ${counted(entry.mentions, "mention")}.`
        : " leaves this output as it is.",
      skipped.length && ` Accepting for all skips ${skipped.join(" and ")}.`,
      isProducersOnly && " It applies only where the producer gave it.",
    ];
  }

  whyNothingIsChosen() {
    if (this.query)
      return this.choices.length
        ? "Choose one of the results."
        : "The search found nothing. Esc clears it.";
    if (this.isInNote || this.picked === null) return "Choose an answer.";
    if (this.opinions.length) return "Reviewers disagree. Choose an answer to settle it.";
    const choices = agreeingChoices(this.entry);
    if (!choices.length)
      return "Each is a piece of a longer mention. Only a decision for one mention changes that.";
    return choices.length > 1
      ? "These mentions have different answers. Choose one for all, or for the selected mention."
      : "Several concepts tie. Choose one, or keep what the producer said.";
  }

  accept(isForOneMention) {
    const { entry, chosen, mention } = this;
    if (!chosen) {
      showError("Nothing was decided. ", this.whyNothingIsChosen());
      return this.query ? this.search.focus() : focusSection();
    }
    const reach = isForOneMention
      ? `one mention in ${mention.document}`
      : counted(reachOfText(entry), "mention");
    const description = `“${entry.text}” → ${nameOf(chosen)}, for ${reach}`;
    decideAndTell(cellsOfDecision(entry, chosen, isForOneMention && mention), description);
    this.onDecided(isForOneMention);
  }
}

const formatTime = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short" })
  .format;

// An answer, with who gave it and when, and its scope if that is not the first row's.
function opinionLabel(row, [first]) {
  const origin = [
    row.reviewer || (row.file && `in ${row.file}`),
    timeOf(row) && formatTime(timeOf(row)),
    first.occurrence && !row.occurrence && "for every mention",
  ];
  return make(
    "span.opinion",
    {},
    conceptLabel(row.id, row["concept name"]),
    row.unchecked && tag("unchecked id", "warning"),
    make("small", {}, origin.filter(Boolean).join(", ")),
  );
}

function decideAndTell(cells, description) {
  const names = distinct(decide(cells, description).map((row) => row.reviewer || "someone else"));
  showNotice(
    `Decided: ${description}.`,
    names.length &&
      ` The decision of ${names.join(" and ")} stays, since it is in no saved file. To replace it, download first.`,
  );
}

// Decides a case again, with the cells of a row that it has.
function redecide(cells, description) {
  decideAndTell(cells, description);
  redraw();
}

function removeButton([row]) {
  const withdrawal = { ...row, id: UNDECIDED, "concept name": "", unchecked: "" };
  const onclick = () => redecide(withdrawal, `“${row.mention}” is left to the model`);
  return make("button.small.once", { onclick }, "Remove");
}

const emptyPanel = (message) => make("section.card.panel", { ariaLabel: "Entry" }, aside(message));
