// The random sample, judged blind: nothing shows a score, an outcome, or who gave a concept.

class Sample {
  title = "Sample";
  element = make("div.sample", { tabIndex: -1 });

  count = () => number(judgedMentions().length);

  // No one can skip ahead, since a sample of the easy mentions would not be random.
  draw({ mention: wanted }) {
    const judged = new Set(judgedMentions().map(({ item }) => item));
    const firstOpen = [...sampled, {}].findIndex(({ item }) => !judged.has(item));
    this.index = sampled[wanted] ? Math.min(Number(wanted), firstOpen) : firstOpen;
    this.mention = sampled[this.index];
    // Null until the reviewer has answered, so that a stray Enter judges nothing.
    this.right = (this.mention && ownJudgement(this.mention)?.right) ?? null;
    this.choices = make("div.choices");
    const button = (label, key, onclick, tag = "button.once") =>
      make(tag, { onclick, disabled: !this.mention }, label, keyHint(key));
    const toolbar = make(
      "div.filters",
      {},
      aside(
        this.mention
          ? `Mention ${number(this.index + 1)} of ${number(sampled.length)}. Stop when you like. `
          : "No mention is left to judge. ",
        link("#overview", "The overview"),
        " has the precision so far.",
      ),
      make("button.small", { onclick: () => this.step(-1), disabled: !this.index }, "Previous"),
      make(
        "button.small",
        { onclick: downloadJudgements, disabled: !judgements.size },
        "Download judgements",
      ),
    );
    const actions = make(
      "div.actions",
      {},
      make("p.effect", {}, "A concept is right if it is what the text means, even if negated."),
      button("Record", "Enter", () => this.record(), "button.primary.once"),
      button("Cannot tell", "?", () => this.save(null)),
    );
    const parts = this.mention && [this.evidence(), this.choices, actions];
    fill(this.element, make("section.card.panel", {}, toolbar, parts));
    if (this.mention) this.drawChoices();
    return { mention: this.index };
  }

  evidence() {
    const { mention } = this;
    return [
      make(
        "div.heading",
        {},
        make("h2", {}, mention.text),
        aside("Tick each concept that is right."),
      ),
      make("blockquote", {}, quotation(mention, data.context_length)),
    ];
  }

  drawChoices() {
    const item = (id, key, checked, label) =>
      make(
        "label.choice.detailed",
        {},
        make("input", { type: "checkbox", checked, onclick: () => this.toggle(id) }),
        key < 10 ? keyHint(String(key)) : make("span"),
        make("span.name", {}, label),
      );
    const { ids } = this.mention;
    fill(
      this.choices,
      ids.map((id, index) =>
        item(id, index + 1, this.right?.includes(id), [
          conceptLabel(id),
          conceptDetails(id, ids, { isBlind: true }),
        ]),
      ),
      item(null, 0, this.right?.length === 0, "None is right"),
    );
  }

  // Without an id, none is right.
  toggle(id) {
    const others = (this.right ?? []).filter((other) => other !== id);
    if (!id) this.right = [];
    else if (!this.right?.includes(id)) this.right = [...others, id];
    else this.right = others.length ? others : null;
    clearError();
    this.drawChoices();
    focusSection();
  }

  record() {
    if (this.right) this.save(this.right);
    else showError("Nothing was recorded. Tick each concept that is right, or “None is right”.");
  }

  save(right) {
    addJudgement({
      item: this.mention.item,
      judge,
      reviewer,
      time: new Date().toISOString(),
      right,
    });
    announceChange();
    showNotice();
    this.step(1);
  }

  step(direction) {
    visit(addressOf("sample", { mention: Math.max(this.index + direction, 0) }), { replace: true });
  }

  // Returns false for a key that it leaves to the browser.
  handleKey({ key, repeat }) {
    if (key === "ArrowLeft" || key === "ArrowRight") return this.step(ARROWS[key]);
    if (!this.mention || repeat) return false;
    if (key === "Enter") return this.record();
    if (key === "?") return this.save(null);
    const id = this.mention.ids[key - 1];
    return (key === "0" || id !== undefined) && this.toggle(id);
  }
}

sections.set("sample", new Sample());
