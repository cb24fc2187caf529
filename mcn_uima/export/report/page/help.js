// The help: the steps of a review, the keys, and the words.

const STEPS = [
  "Enter your name, so that each decision says who made it.",
  "Work through the queue from the top. Choose an answer. Accept it for all if the text always means that: it then wins even over a trained model, but not where the text is nested in a longer mention. If the text has several senses, as many abbreviations do, decide a few mentions of each sense one by one. Training learns from those to tell the senses apart.",
  "This browser keeps your decisions across a reload, encrypted with a key that only this page has. It may be set to forget them when it closes.",
  "Download the overrides before you stop. The file holds all decisions, also those that you loaded. It contains patient text. A later download may be named overrides (1).csv, so use the newest.",
  "Annotate the producer's documents again, with --overrides and that file. Only then does the output change.",
  "To go on with a new page, load the file there, or give it to `mcn-uima report` as --overrides.",
  "To combine the work of several reviewers, load all their files, settle the disagreements under Decisions, and download one file.",
  "To learn how right the run is, judge the Sample. That corrects nothing, and has a download of its own.",
];

function definitions(pairs) {
  return make(
    "dl",
    {},
    pairs.map(([term, meaning]) => [make("dt", {}, term), make("dd", {}, meaning)]),
  );
}

function keyLabel(keys) {
  const isRange = /^\w$/.test(keys[0]) && keys.length > 1;
  return keys.map((name, index) => [index && (isRange ? " to " : " "), make("kbd", {}, name)]);
}

sections.set("help", {
  title: "Help",
  element: make(
    "div.cards",
    { tabIndex: -1 },
    card(
      "section.card.wide",
      "How to review",
      make(
        "ol",
        {},
        STEPS.map((step) => make("li", {}, step)),
      ),
    ),
    card("section.card", "Words", definitions(Object.entries(GLOSSARY))),
    card(
      "section.card",
      "Keys",
      definitions(KEYS.map(([keys, action]) => [keyLabel(keys), action])),
    ),
  ),
  draw() {},
});
