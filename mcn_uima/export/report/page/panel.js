// The panel on which one entry is decided: choose an answer, then accept it.

class Panel {
  // In a note, `mark` is the only mention. Elsewhere, `occurrence` is the one to select at first.
  // `onDecided` gets the entry's mention to decide next, if any.
  constructor(entry, { mark, occurrence, onDecided, onMention }) {
    Object.assign(this, { entry, onDecided, onMention, isInNote: Boolean(mark) });
    this.mentions = mark ? [mentionAt(mark)] : mentionsOf(entry);
    this.mention = this.mentions.find((each) => each.occurrence === occurrence) ?? this.mentions[0];
    this.search = searchBox("Search concepts by name, synonym or id", {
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
    this.drawEvidence();
    this.onSearch();
  }

  get query() {
    return this.search.value.trim();
  }

  get decision() {
    return (
      decisionForOccurrence(this.mention.occurrence, this.entry) ?? decisionForText(this.entry)
    );
  }

  // Typing drops the earlier choice, so that Accept can never record it in place of what was typed.
  onSearch() {
    this.choices = choicesFor(this.entry, this.mention.answer, this.query, this.decision?.id);
    this.picked = undefined;
    this.drawChoices();
  }

  // The reviewer's pick, or else a typed id, the mention's decision, or the run's answer.
  get chosen() {
    if (this.picked) return this.picked;
    if (this.query) return this.choices.find((choice) => choice.isTyped)?.id;
    return this.decision?.id ?? initialChoice(this.entry);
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
      choiceItem(choice, choice.id === id, () => {
        this.choose(choice.id);
        focusSection();
      });
    fill(
      choices,
      this.choices.map(item),
      this.query &&
        aside(
          !this.choices.length && "No concept has this name or id. ",
          SEARCH_SCOPES[data.search_scope],
        ),
    );
    fill(special, specialChoices().map(item));
    choices.querySelector(":checked")?.parentElement.scrollIntoView({ block: "nearest" });
    this.drawActions();
  }

  // Returns whether the key is a shortcut.
  chooseByShortcut(key) {
    const choice = [...this.choices, ...specialChoices()].find(({ shortcut }) => shortcut === key);
    if (choice) this.choose(choice.id);
    return Boolean(choice);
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
    const { entry, mention } = this,
      decision = decisionForText(entry);
    const single = decisionForOccurrence(mention.occurrence, entry);
    fill(
      this.parts.heading,
      make("h2", {}, entry.text),
      aside(
        [classLabel(entry.class), counted(entry.mentions, "mention")].filter(Boolean).join(" · "),
      ),
      decision && this.decisionLine("Decided for every mention: ", decision),
      single && this.decisionLine("Decided for this mention: ", single),
    );
    const select = (other) => {
      this.selectMention(other);
      focusSection();
    };
    fill(
      this.parts.evidence,
      answerBox(mention.answer),
      !this.isInNote && make("div.examples", {}, exampleList(this.mentions, mention, select)),
    );
  }

  decisionLine(label, decision) {
    return make(
      "p.decision",
      {},
      label,
      conceptLabel(decision.id, decision["concept name"]),
      make("button.small.once", { onclick: () => removeDecision(decision) }, "Remove"),
    );
  }

  drawActions() {
    const { entry, chosen } = this;
    const all =
      entry.mentions > 1 ? `Accept for all ${number(entry.mentions)}` : "Accept for this text";
    fill(
      this.parts.actions,
      make("p.effect", {}, chosen ? this.effect() : this.whyNothingIsChosen()),
      make("button.primary.once", { onclick: () => this.accept(false) }, all, keyHint("Enter")),
      make(
        "button.once",
        { onclick: () => this.accept(true) },
        "Only this mention",
        keyHint("⇧ Enter"),
      ),
    ).classList.toggle("waiting", !chosen);
  }

  effect() {
    const { entry, chosen } = this;
    const exempt = singlyDecided(entry);
    const changing =
      sum(entry.answers.map((each) => (textChangesOutput(chosen, each) ? each.mentions : 0))) -
      exempt.filter(({ answer }) => textChangesOutput(chosen, answer)).length;
    const isProducersOnly = !SPECIAL_ANSWERS.has(chosen) && conceptOf(chosen).in_model === false;
    return [
      make("strong", {}, nameOf(chosen)),
      changing || exempt.length
        ? ` changes ${number(changing)} of ${counted(entry.mentions, "mention")}.`
        : " leaves this output as it is.",
      exempt.length && ` Accepting for all skips ${number(exempt.length)} decided one by one.`,
      isProducersOnly && " It applies only where the producer gave it.",
    ];
  }

  whyNothingIsChosen() {
    if (this.query)
      return this.choices.length ? "Choose one of the results." : "The search found nothing. Esc clears it.";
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
    const decision = newDecision(entry, chosen, isForOneMention && mention);
    const reach = isForOneMention
      ? `one mention in ${mention.document}`
      : counted(entry.mentions - singlyDecided(entry).length, "mention");
    const description = `“${entry.text}” → ${nameOf(chosen)}, for ${reach}`;
    changeDecisions([[caseOf(decision), decision]], description);
    showNotice(`Decided: ${description}.`);
    const next =
      isForOneMention &&
      this.mentions
        .slice(this.mentions.indexOf(mention))
        .find(({ occurrence }) => !decisionForOccurrence(occurrence, entry));
    this.onDecided(
      isForOneMention && !isDecided(entry) && !this.isInNote ? (next ?? mention) : null,
    );
  }
}

function removeDecision(decision) {
  const description = `the decision for “${decision.mention}”`;
  changeDecisions([[caseOf(decision), null]], `removing ${description}`);
  showNotice(`Removed ${description}.`);
  redraw();
  focusSection();
}

const emptyPanel = (message) => make("section.card.panel", { ariaLabel: "Entry" }, aside(message));
